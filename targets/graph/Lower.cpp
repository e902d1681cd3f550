// Walks a function of the onnx dialect and stages the rule of each operation.
#include "targets/graph/Lower.h"

#include "gen/stage/Builder.h"
#include "targets/graph/OpError.h"
#include "targets/graph/onnx/Constants.h"
#include "targets/graph/onnx/Dialect.h"
#include "targets/graph/onnx/Types.h"

#include <mlir/Dialect/Arith/IR/Arith.h>

#include <set>

namespace onnxrule::graph {

using stage::CompileError;

namespace {

stage::Value hardwareRecord(const std::optional<cpu::Description> &cpu) {
  if (!cpu)
    return stage::none;
  return stage::record({{"lanes", stage::integer(cpu->lanes())},
                        {"registers", stage::integer(cpu->vectorRegisters)},
                        {"l1", stage::integer(cpu->l1Bytes)},
                        {"l2", stage::integer(cpu->l2Bytes)},
                        {"adders", stage::integer(cpu->hasSeparateAdders ? 2 : 0)},
                        {"dot_bytes", stage::integer(cpu->multipliesBytes() ? 4 : 0)}});
}

std::string nodeName(mlir::Operation *op) {
  if (auto named = llvm::dyn_cast<mlir::NameLoc>(op->getLoc()))
    return named.getName().str();
  return op->getName().stripDialect().str();
}

template <typename Range, typename Convert> stage::Value listFrom(const Range &items, Convert convert) {
  stage::Values values;
  for (const auto &item : items)
    values.push_back(convert(item));
  return stage::listOf(std::move(values));
}

/// The graphs of top-level nodes that read an input. Empty if some node reads it whichever of its graphs runs.
std::set<mlir::Region *> branchesReading(mlir::BlockArgument input) {
  std::set<mlir::Region *> branches;
  for (mlir::Operation *user : input.getUsers()) {
    mlir::Operation *node = input.getOwner()->findAncestorOpInBlock(*user);
    for (mlir::Region &graph : node->getRegions())
      if (graph.findAncestorOpInRegion(*user) != nullptr)
        branches.insert(&graph);
    if (node == user ||
        llvm::all_of(node->getRegions(), [&](mlir::Region &graph) { return branches.contains(&graph); }))
      return {};
  }
  return branches;
}

class Lowering {
public:
  Lowering(mlir::func::FuncOp function, const LowerOptions &options, const Observer &observe)
      : function(function), observe(observe), current(function),
        builder(rules(), {.applyRewrites = options.applyRewrites,
                          .hardware = hardwareRecord(options.cpu),
                          .checkAllIndices = options.checkAllIndices,
                          .rewrites = options.rewrites}) {}

  stage::Program run() {
    try {
      stage::Values inputs;
      for (mlir::BlockArgument argument : function.getArguments())
        inputs.push_back(llvm::isa<mlir::NoneType>(argument.getType()) ? stage::none : addInput(argument));
      stage::Values outputs = stageGraph(function.getBody(), inputs);
      for (auto [index, output] : llvm::enumerate(outputs)) {
        stage::Port declared = outputPort(function, index);
        if (output.isNone())
          throw CompileError("output \"" + declared.name + "\" has no value");
        builder.addOutput(declared, output);
      }
      return builder.finish();
    } catch (const CompileError &error) {
      throw OpError(current->getLoc(), error.what());
    }
  }

private:
  stage::Value addInput(mlir::BlockArgument argument) {
    stage::Port port = inputPort(function, argument.getArgNumber());
    if (std::set<mlir::Region *> branches = branchesReading(argument); !branches.empty())
      port.branchSet = branchSets.try_emplace(branches, branchSets.size() + 1).first->second;
    return builder.addInput(port);
  }

  void define(mlir::ValueRange defined, const stage::Values &staged) {
    for (auto [value, stagedValue] : llvm::zip(defined, staged)) {
      values[value] = stagedValue;
      if (observe)
        observe(value, stagedValue);
    }
  }

  stage::Values operandsOf(mlir::Operation *op) const {
    stage::Values operands;
    for (mlir::Value operand : op->getOperands())
      operands.push_back(values.lookup(operand));
    return operands;
  }

  stage::Values stageGraph(mlir::Region &region, const stage::Values &inputs) {
    if (inputs.size() != region.getNumArguments())
      throw CompileError("the graph takes " + std::to_string(region.getNumArguments()) + " inputs, but is given " +
                         std::to_string(inputs.size()));
    define(region.getArguments(), inputs);
    // An error leaves `current` at the innermost operation.
    mlir::Operation *parent = region.getParentOp();
    for (mlir::Operation &op : region.front().without_terminator()) {
      current = &op;
      define(op.getResults(), stageOperation(&op));
    }
    current = parent;
    return operandsOf(region.front().getTerminator());
  }

  stage::Values stageOperation(mlir::Operation *op) {
    if (llvm::isa<onnx::NoValueOp>(op))
      return {stage::none};
    if (llvm::isa<onnx::ConstantOp, mlir::arith::ConstantOp>(op))
      return {constant(op->getAttr("value"), nodeName(op))};
    const stage::Descriptor *descriptor = descriptorOf(op);
    if (!descriptor)
      throw CompileError("no rule for " + op->getName().getStringRef().str() +
                         (op->hasAttr(opsetKey) ? " at opset " + std::to_string(opsetOf(op)) : ""));

    stage::NodeUse node{.name = nodeName(op), .operands = operandsOf(op), .opset = opsetOf(op)};
    for (mlir::NamedAttribute attribute : op->getAttrs())
      if (!attribute.getName().getValue().contains('.') && !restorePromoted(*descriptor, attribute, node))
        node.attributes.push_back({attribute.getName().getValue(), attributeValue(attribute.getValue())});
    llvm::SmallVector<std::string_view> graphs = graphNames(*descriptor);
    if (graphs.size() != op->getNumRegions())
      throw CompileError("the operator takes " + std::to_string(graphs.size()) + " graphs, but has " +
                         std::to_string(op->getNumRegions()));
    for (auto [name, region] : llvm::zip(graphs, op->getRegions()))
      if (!region.empty())
        node.attributes.push_back({name, graphValue(region)});
    for (mlir::Value result : op->getResults())
      node.useCounts.push_back(static_cast<int>(result.getNumUses()));
    return builder.apply(*descriptor, node);
  }

  /// If the attribute is a promoted operand, makes it that operand again.
  bool restorePromoted(const stage::Descriptor &descriptor, mlir::NamedAttribute attribute, stage::NodeUse &node) {
    for (auto [position, parameter] : llvm::enumerate(descriptor.operands)) {
      if (!parameter.isPromoted || attribute.getName().getValue() != llvm::StringRef(parameter.name))
        continue;
      node.operands.resize(std::max(node.operands.size(), position + 1));
      if (!node.operands[position].isNone())
        throw CompileError(std::string(parameter.name) + " is given both as an operand and as an attribute");
      node.operands[position] = constant(attribute.getValue(), std::string(parameter.name));
      return true;
    }
    return false;
  }

  stage::Value constant(mlir::Attribute attribute, const std::string &origin) {
    auto elements = llvm::dyn_cast<mlir::ElementsAttr>(attribute);
    if (!elements)
      throw CompileError(textOf(attribute) + " is not a tensor");
    stage::Tensor *&tensor = constants[attribute];
    if (!tensor) {
      tensor = constantTensor(elements);
      tensor->origin = origin;
    }
    return stage::tensorValue(tensor);
  }

  stage::Value attributeValue(mlir::Attribute attribute) {
    if (auto flag = llvm::dyn_cast<mlir::BoolAttr>(attribute))
      return stage::integer(flag.getValue() ? 1 : 0);
    if (auto integer = llvm::dyn_cast<mlir::IntegerAttr>(attribute))
      return stage::integer(integer.getValue().getSExtValue());
    if (auto real = llvm::dyn_cast<mlir::FloatAttr>(attribute))
      return stage::real(real.getValueAsDouble());
    if (auto text = llvm::dyn_cast<mlir::StringAttr>(attribute))
      return stage::text(text.getValue());
    if (auto integers = llvm::dyn_cast<mlir::DenseI64ArrayAttr>(attribute))
      return listFrom(integers.asArrayRef(), stage::integer);
    if (auto reals = llvm::dyn_cast<mlir::DenseF32ArrayAttr>(attribute))
      return listFrom(reals.asArrayRef(), stage::real);
    if (auto items = llvm::dyn_cast<mlir::ArrayAttr>(attribute))
      return listFrom(items, [&](mlir::Attribute item) { return attributeValue(item); });
    if (auto type = llvm::dyn_cast<mlir::TypeAttr>(attribute)) {
      if (type.getValue().isIntOrFloat() || llvm::isa<onnx::StringType>(type.getValue()))
        return stage::integer(static_cast<int64_t>(dtypeOf(type.getValue())));
      return stage::descriptionValue(portOf(type.getValue()));
    }
    return constant(attribute, {});
  }

  stage::Value graphValue(mlir::Region &region) {
    auto yield = region.hasOneBlock() ? llvm::dyn_cast<onnx::YieldOp>(region.front().getTerminator()) : nullptr;
    if (!yield)
      throw CompileError("a graph must be one block that ends in onnx.Yield");
    llvm::SmallVector<mlir::Type> declared(yield.getOperandTypes());
    if (mlir::ArrayAttr types = yield.getDeclaredAttr())
      llvm::copy(llvm::ArrayRef(llvm::to_vector(types.getAsValueRange<mlir::TypeAttr>())).take_front(declared.size()),
                 declared.begin());

    stage::Graph graph{.inputCount = region.getNumArguments(),
                       .stage = [this, &region](const stage::Values &inputs) { return stageGraph(region, inputs); }};
    for (mlir::Type type : declared)
      graph.outputs.push_back(llvm::isa<onnx::UnknownType, mlir::NoneType>(type) ? std::nullopt
                                                                                 : std::optional(portOf(type)));
    return stage::graphValue(std::move(graph));
  }

  mlir::func::FuncOp function;
  const Observer &observe;
  mlir::Operation *current;
  stage::Builder builder;
  std::map<std::set<mlir::Region *>, int> branchSets;
  llvm::DenseMap<mlir::Value, stage::Value> values;
  llvm::DenseMap<mlir::Attribute, stage::Tensor *> constants;
};

} // namespace

stage::Program lowerFunction(mlir::func::FuncOp function, const LowerOptions &options, const Observer &observe) {
  if (!function.getBody().hasOneBlock())
    throw OpError(function.getLoc(), "a function must have one block");
  return Lowering(function, options, observe).run();
}

stage::Program lowerToProgram(mlir::ModuleOp module, const LowerOptions &options) {
  return lowerFunction(*module.getOps<mlir::func::FuncOp>().begin(), options);
}

} // namespace onnxrule::graph
