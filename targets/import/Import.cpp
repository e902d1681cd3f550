// Turns a model's graph into a function, with graph attributes as regions and the model's own functions inlined.
#include "targets/import/Import.h"

#include "targets/graph/onnx/Dialect.h"
#include "targets/graph/onnx/Types.h"
#include "targets/import/Attributes.h"
#include "targets/import/NodeOrder.h"

#include <llvm/ADT/StringSet.h>

namespace onnxrule::importer {

using stage::CompileError;

namespace {

/// How deep calls and graph attributes may nest, and how many nodes calls may expand to: a small file can ask for
/// exponentially many.
constexpr int maxDepth = 100;
constexpr int64_t maxInlinedNodes = 1'000'000;

using Opsets = llvm::StringMap<int64_t>;
using Values = llvm::SmallVector<mlir::Value>;
struct Scope;

/// An attribute, and the scope in which it was written, whose names a graph may use.
struct Binding {
  const proto::AttributeProto *attribute;
  const Scope *scope;
};
using Bindings = std::map<llvm::StringRef, Binding>;

/// The main graph, or one call of a function.
struct Frame {
  Opsets opsets;
  Bindings attributes;
  std::string namePrefix;
  const proto::FunctionProto *function = nullptr;
  const Frame *caller = nullptr;
};

/// The values of one graph or function body.
struct Scope {
  const Frame &frame;
  const Scope *outer = nullptr;
  llvm::StringMap<mlir::Value> values;

  void define(const std::string &name, mlir::Value value) {
    if (!name.empty() && !values.try_emplace(name, value).second)
      throw CompileError("the value \"" + name + "\" is defined twice");
  }

  [[nodiscard]] mlir::Value lookup(const std::string &name) const {
    for (const Scope *scope = this; scope; scope = scope->outer)
      if (mlir::Value value = scope->values.lookup(name))
        return value;
    throw CompileError("nothing defines the value \"" + name + "\"");
  }
};

std::string_view plainDomain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

Opsets withImports(Opsets opsets, const google::protobuf::RepeatedPtrField<proto::OperatorSetIdProto> &imports) {
  for (const proto::OperatorSetIdProto &opset : imports)
    opsets[plainDomain(opset.domain())] = opset.version();
  return opsets;
}

std::string operatorName(const proto::NodeProto &node) {
  return plainDomain(node.domain()).empty() ? node.op_type() : node.domain() + "." + node.op_type();
}

/// The node's attributes, with references to those of the enclosing function resolved.
Bindings attributesOf(const proto::NodeProto &node, const Scope &scope) {
  Bindings bindings;
  for (const proto::AttributeProto &attribute : node.attribute()) {
    // ONNX leaves such names to tools, for their own notes.
    if (attribute.name().starts_with("__"))
      continue;
    Binding binding{&attribute, &scope};
    if (!attribute.ref_attr_name().empty()) {
      if (!scope.frame.function)
        throw CompileError("attribute " + attribute.name() + " is a reference, but stands outside a function");
      auto given = scope.frame.attributes.find(attribute.ref_attr_name());
      if (given == scope.frame.attributes.end())
        continue;
      binding = given->second;
    }
    if (!bindings.try_emplace(attribute.name(), binding).second)
      throw CompileError("attribute " + attribute.name() + " is given twice");
  }
  return bindings;
}

/// How many of a node's inputs or outputs count. Empty names at the end mean the same as no names, unless the last
/// parameter is variadic.
size_t listedCount(const google::protobuf::RepeatedPtrField<std::string> &names,
                   std::span<const stage::Parameter> parameters) {
  int count = names.size();
  if (parameters.empty() || !parameters.back().isVariadic)
    while (count > 0 && names[count - 1].empty())
      --count;
  return count;
}

/// The inputs that a caller passes. One that has an initializer is a constant.
std::vector<const proto::ValueInfoProto *> inputsOf(const proto::GraphProto &graph) {
  llvm::StringSet<> initialized;
  for (const proto::TensorProto &initializer : graph.initializer())
    initialized.insert(initializer.name());
  for (const proto::SparseTensorProto &initializer : graph.sparse_initializer())
    initialized.insert(initializer.values().name());
  std::vector<const proto::ValueInfoProto *> inputs;
  for (const proto::ValueInfoProto &input : graph.input())
    if (!initialized.contains(input.name()))
      inputs.push_back(&input);
  return inputs;
}

void readMetadata(const proto::ModelProto &model, Facts &facts) {
  facts.producerName = model.producer_name();
  facts.graphName = model.graph().name();
  facts.domain = model.domain();
  facts.description = model.doc_string();
  facts.graphDescription = model.graph().doc_string();
  facts.version = model.model_version();
  for (const proto::StringStringEntryProto &property : model.metadata_props())
    facts.properties[property.key()] = property.value();
}

void fixDims(std::vector<stage::Port> &inputs, const Options &options) {
  for (const auto &[name, size] : options.fixedDims) {
    if (size < 0 || size > stage::maxDim)
      throw CompileError("dim \"" + name + "\" cannot have size " + std::to_string(size));
    bool isUsed = false;
    for (stage::Port &input : inputs) {
      if (!input.shape)
        continue;
      for (stage::Port::Dim &dim : *input.shape) {
        if (!name.empty() && dim.name == name) {
          dim = {.size = size};
          isUsed = true;
        }
      }
    }
    if (!isUsed)
      throw CompileError("no input has a dim named \"" + name + "\"");
  }
}

class Importer {
public:
  Importer(mlir::MLIRContext &context, ModelFile &file, Facts &facts)
      : context(&context), builder(&context), file(file), facts(facts),
        unknown(graph::onnx::UnknownType::get(&context)) {
    for (const proto::FunctionProto &function : file.model().functions())
      functions[{plainDomain(function.domain()), function.name(), function.overload()}] = &function;
  }

  mlir::OwningOpRef<mlir::ModuleOp> run(const Options &options) {
    const proto::GraphProto &graph = file.model().graph();
    mlir::Location location = builder.getUnknownLoc();
    mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(location);
    builder.setInsertionPointToStart(module->getBody());
    auto function = mlir::func::FuncOp::create(builder, location, "main", builder.getFunctionType({}, {}));
    entry = builder.createBlock(&function.getBody());

    // Before version 3 of the format there were no imports, and only the first opset.
    Frame frame{withImports(file.model().ir_version() < 3 ? Opsets{{"", 1}} : Opsets{}, file.model().opset_import())};
    Scope scope{frame};
    llvm::SmallVector<mlir::DictionaryAttr> inputAttributes, outputAttributes;
    for (const stage::Port &port : inputPorts(graph, options)) {
      mlir::Type type = graph::typeOf(context, port);
      scope.define(port.name, entry->addArgument(type, named(port.name)));
      inputAttributes.push_back(graph::portAttributes(port, type));
    }
    Values outputs = importBody(graph, scope);
    for (auto [output, value] : llvm::zip(graph.output(), outputs)) {
      std::optional<stage::Port> declared = declaredPort("output", output);
      stage::Port port = declared.value_or(stage::Port{output.name()});
      outputAttributes.push_back(
          graph::portAttributes(port, declared ? value.getType() : graph::typeOf(context, port)));
    }
    unsupported.throwIfAny();
    mlir::func::ReturnOp::create(builder, location, outputs);
    function.setType(builder.getFunctionType(entry->getArgumentTypes(), mlir::ValueRange(outputs).getTypes()));
    function.setAllArgAttrs(inputAttributes);
    function.setAllResultAttrs(outputAttributes);
    return module;
  }

private:
  mlir::Location named(const std::string &name) { return mlir::NameLoc::get(builder.getStringAttr(name)); }

  /// Runs `action`, whose errors are about `subject`. Gives false if that is unsupported.
  template <typename Action> bool attempt(const std::string &subject, Action action) {
    return unsupported.attempt(subject, [&] { about(subject, action); });
  }

  std::optional<stage::Port> declaredPort(const char *role, const proto::ValueInfoProto &value) {
    std::optional<stage::Port> port = stage::Port();
    attempt(role + (" \"" + value.name() + "\""), [&] { port = readType(value.type()); });
    if (port)
      port->name = value.name();
    return port;
  }

  /// It has the shape that the graph declares for it as an input, or else that of its value.
  stage::Port overridablePort(const proto::GraphProto &graph, const std::string &name) {
    auto initializer = llvm::find_if(graph.initializer(), [&](const auto &each) { return each.name() == name; });
    if (initializer == graph.initializer().end())
      throw CompileError("no initializer is named \"" + name + "\", so it cannot be overridable");
    TensorData value = about("initializer \"" + name + "\"", [&] { return readTensor(file, *initializer); });
    stage::Port port{.name = name, .type = value.type, .shape = std::vector<stage::Port::Dim>()};
    size_t bytes = stage::byteSize(value.type);
    for (int64_t size : value.shape) {
      port.shape->push_back({.size = size});
      bytes *= size;
    }
    facts.overridable[name] = {{value.shape.begin(), value.shape.end()}, {value.data, bytes}};
    auto input = llvm::find_if(graph.input(), [&](const auto &each) { return each.name() == name; });
    std::optional<stage::Port> declared = input != graph.input().end() ? declaredPort("input", *input) : std::nullopt;
    if (declared && declared->shape)
      port.shape = declared->shape;
    return port;
  }

  std::vector<stage::Port> inputPorts(const proto::GraphProto &graph, const Options &options) {
    std::vector<stage::Port> ports;
    for (const proto::ValueInfoProto *input : inputsOf(graph)) {
      std::optional<stage::Port> port = declaredPort("input", *input);
      if (!port)
        throw CompileError("input \"" + input->name() + "\" has no type");
      ports.push_back(std::move(*port));
    }
    for (const std::string &name : options.overridable)
      ports.push_back(overridablePort(graph, name));
    llvm::StringSet<> names;
    for (const stage::Port &port : ports)
      names.insert(port.name);
    for (const proto::ValueInfoProto &input : graph.input())
      if (!names.contains(input.name()))
        facts.constantInputs.push_back(input.name());
    fixDims(ports, options);
    return ports;
  }

  mlir::Value addConstant(mlir::ElementsAttr elements, const std::string &name) {
    return graph::onnx::ConstantOp::create(builder, named(name), elements.getType(), elements);
  }

  template <typename Tensor> void addInitializer(const Tensor &tensor, const std::string &name, Scope &scope) {
    if (!scope.outer && facts.overridable.contains(name))
      return;
    mlir::Value value;
    attempt("initializer \"" + name + "\"",
            [&] { value = addConstant(elementsOf(context, readTensor(file, tensor), name), name); });
    scope.define(name, value ? value : graph::noneIn(*entry));
  }

  /// Gives the graph's outputs. Its value_info is ignored: rules infer every type, and editing tools leave it stale.
  Values importBody(const proto::GraphProto &graph, Scope &scope) {
    for (const proto::TensorProto &initializer : graph.initializer())
      addInitializer(initializer, initializer.name(), scope);
    for (const proto::SparseTensorProto &initializer : graph.sparse_initializer())
      addInitializer(initializer, initializer.values().name(), scope);
    importNodes(graph.node(), scope);
    Values outputs;
    for (const proto::ValueInfoProto &output : graph.output())
      outputs.push_back(about("output", [&] { return scope.lookup(output.name()); }));
    return outputs;
  }

  void importNodes(const Nodes &nodes, Scope &scope) {
    if (++depth > maxDepth)
      throw CompileError("functions and graphs nest more than " + std::to_string(maxDepth) + " deep");
    if (scope.frame.function)
      inlinedNodes += nodes.size();
    if (inlinedNodes > maxInlinedNodes)
      throw CompileError("the model's functions expand to more than " + std::to_string(maxInlinedNodes) + " nodes");
    for (const proto::NodeProto *node : sortNodes(nodes)) {
      auto define = [&](const Values &results) {
        for (auto [name, result] : llvm::zip(node->output(), results))
          scope.define(name, result);
      };
      if (!attempt("node \"" + nameOf(*node) + "\"", [&] { define(importNode(*node, scope)); }))
        define(Values(node->output_size(), graph::noneIn(*entry)));
    }
    --depth;
  }

  Values importNode(const proto::NodeProto &node, const Scope &scope) {
    std::string name = scope.frame.namePrefix + nameOf(node);
    Values operands;
    for (const std::string &input : node.input())
      operands.push_back(input.empty() ? graph::noneIn(*entry) : scope.lookup(input));
    Bindings attributes = attributesOf(node, scope);

    if (auto function = functions.find({plainDomain(node.domain()), node.op_type(), node.overload()});
        function != functions.end()) {
      if (node.input_size() > function->second->input_size() || node.output_size() > function->second->output_size())
        throw CompileError("it has more inputs or outputs than function " + operatorName(node));
      return inlineCall(*function->second, name, operands, std::move(attributes), scope.frame);
    }
    if (operatorName(node) == "Constant") {
      if (attributes.size() != 1 || node.output_size() != 1)
        throw CompileError("a Constant needs exactly one attribute and one output");
      return {addConstant(readConstant(context, file, *attributes.begin()->second.attribute, node.output(0)), name)};
    }

    auto opset = scope.frame.opsets.find(plainDomain(node.domain()));
    if (opset == scope.frame.opsets.end())
      throw CompileError("the model imports no opset for the domain of operator " + operatorName(node));
    const stage::Descriptor *descriptor =
        graph::rules().find(plainDomain(node.domain()), node.op_type(), opset->second);
    if (!descriptor)
      throw Unsupported("no rule for operator " + operatorName(node) + " at opset " + std::to_string(opset->second));

    mlir::OperationState state(named(name), graph::operationName(*descriptor));
    state.addOperands(llvm::ArrayRef(operands).take_front(listedCount(node.input(), descriptor->operands)));
    state.types.assign(listedCount(node.output(), descriptor->results), unknown);
    state.addAttribute(graph::opsetKey, builder.getI64IntegerAttr(opset->second));
    addAttributes(state, *descriptor, attributes);
    return builder.create(state)->getResults();
  }

  void addAttributes(mlir::OperationState &state, const stage::Descriptor &descriptor, const Bindings &attributes) {
    for (const auto &[name, binding] : attributes) {
      auto declared = std::ranges::find(descriptor.attributes, std::string_view(name), //
                                        &stage::AttributeDescriptor::name);
      if (declared == descriptor.attributes.end())
        throw Unsupported(std::string(descriptor.name) + " has no attribute \"" + name.str() + "\" at this opset");
      if (declared->kind != stage::AttributeKind::Graph)
        state.addAttribute(
            name, about("attribute " + name, [&] { return readAttribute(context, file, *binding.attribute); }));
    }
    for (std::string_view name : graph::graphNames(descriptor)) {
      mlir::Region &region = *state.addRegion();
      auto given = attributes.find(name);
      if (given == attributes.end())
        continue;
      if (!given->second.attribute->has_g())
        throw CompileError("attribute " + std::string(name) + " must be a graph");
      importSubgraph(given->second.attribute->g(), *given->second.scope, region);
    }
  }

  void importSubgraph(const proto::GraphProto &graph, const Scope &outer, mlir::Region &region) {
    mlir::OpBuilder::InsertionGuard guard(builder);
    mlir::Block *block = builder.createBlock(&region);
    Scope scope{outer.frame, &outer};
    for (const proto::ValueInfoProto *input : inputsOf(graph))
      scope.define(input->name(), block->addArgument(unknown, named(input->name())));
    Values outputs = importBody(graph, scope);
    llvm::SmallVector<mlir::Type> declared;
    for (const proto::ValueInfoProto &output : graph.output()) {
      std::optional<stage::Port> port = declaredPort("output", output);
      declared.push_back(port ? graph::typeOf(context, *port) : unknown);
    }
    graph::onnx::YieldOp::create(builder, builder.getUnknownLoc(), outputs, builder.getTypeArrayAttr(declared));
  }

  Values inlineCall(const proto::FunctionProto &function, const std::string &name, const Values &operands,
                    Bindings attributes, const Frame &caller) {
    for (const Frame *frame = &caller; frame; frame = frame->caller)
      if (frame->function == &function)
        throw CompileError("function " + function.name() + " calls itself");
    Frame frame{withImports(caller.opsets, function.opset_import()), std::move(attributes), name + "/", &function,
                &caller};
    Scope scope{frame};
    for (const proto::AttributeProto &fallback : function.attribute_proto())
      frame.attributes.try_emplace(fallback.name(), Binding{&fallback, &scope});
    for (auto [position, input] : llvm::enumerate(function.input()))
      scope.define(input, position < operands.size() ? operands[position] : graph::noneIn(*entry));
    importNodes(function.node(), scope);
    return llvm::map_to_vector(function.output(), [&](const std::string &output) { return scope.lookup(output); });
  }

  mlir::MLIRContext *context;
  mlir::OpBuilder builder;
  ModelFile &file;
  Facts &facts;
  UnsupportedList unsupported;
  mlir::Type unknown;
  mlir::Block *entry = nullptr;
  /// By domain, name and overload.
  std::map<std::array<std::string_view, 3>, const proto::FunctionProto *> functions;
  int depth = 0;
  int64_t inlinedNodes = 0;
};

} // namespace

mlir::OwningOpRef<mlir::ModuleOp> importModel(mlir::MLIRContext &context, const std::string &path,
                                              const Options &options, Facts *facts) {
  ModelFile file(path);
  Facts found;
  mlir::OwningOpRef<mlir::ModuleOp> module = Importer(context, file, found).run(options);
  readMetadata(file.model(), found);
  found.files = file.paths();
  if (facts)
    *facts = std::move(found);
  return module;
}

} // namespace onnxrule::importer
