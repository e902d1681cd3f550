#include "gen/stage/Builder.h"

#include "gen/stage/Limits.h"
#include "gen/stage/values/Call.h"

#include <algorithm>
#include <bit>

namespace onnxrule::stage {

namespace {

Value unboxInput(const Port &port, Expr handle) {
  Exprs shape;
  Exprs binds;
  for (const Port::Dim &dim : *port.shape) {
    if (dim.size > maxDim)
      throw CompileError("input \"" + port.name + "\" has a dim of " + std::to_string(dim.size) +
                         ", which is too large");
    if (dim.size >= 0) {
      shape.push_back(intConst(dim.size));
      continue;
    }
    Expr unnamed = nullptr;
    Expr &var = dim.name.empty() ? unnamed : context().namedDims[port.identityOf(shape.size())];
    if (var == nullptr)
      var = binds.emplace_back(newDim(dim.name.empty() ? port.name + "." + std::to_string(shape.size()) : dim.name));
    shape.push_back(var);
  }
  Tensor *tensor = newTensor(port.type, shape, port.name);
  emit(Unbox{tensor, handle, binds});
  return tensorValue(tensor);
}

/// The results as the node lists them.
Values listResults(const Descriptor &descriptor, const Values &results, const NodeUse &node) {
  Values listed;
  for (size_t position = 0; position < results.size(); ++position) {
    if (descriptor.results[position].isVariadic)
      std::ranges::copy(itemsOf(results[position]), std::back_inserter(listed));
    else
      listed.push_back(results[position]);
  }
  if (listed.size() < node.useCounts.size())
    fail("it lists " + std::to_string(node.useCounts.size()) + " results, but has " + std::to_string(listed.size()));
  listed.resize(node.useCounts.size());
  for (size_t position = 0; position < listed.size(); ++position) {
    Value result = listed[position];
    if (result.isNone() && node.useCounts[position] > 0)
      fail("result " + std::to_string(position) + " is used, but there is none with these operands and attributes");
    if (result.is(Kind::Tensor) && tensorOf(result)->shape.size() > maxRank)
      reject("its result has rank " + std::to_string(tensorOf(result)->rank()) + ", and the limit is " +
             std::to_string(maxRank));
  }
  return listed;
}

void countUses(const Values &results, const NodeUse &node, uint32_t mark) {
  for (size_t position = 0; position < results.size(); ++position) {
    if (!results[position].is(Kind::Tensor))
      continue;
    Tensor *tensor = tensorOf(results[position]);
    // A tensor that only passes through the node gains its users, and loses the node itself.
    int &uses = context().provenance[tensor].uses;
    uses += node.useCounts[position] - 1;
    // Using another result keeps the node alive too.
    if (position == 0 && tensor->id > mark &&
        std::ranges::count_if(node.useCounts, [](int count) { return count > 0; }) > 1)
      ++uses;
  }
}

} // namespace

Port describe(Value value) {
  Outline outline = outlineOf(value);
  Port port{.nesting = outline.nesting, .type = outline.type, .keyType = outline.keyType};
  if (!std::has_single_bit(outline.ranks) || outline.nesting.back() == Port::Kind::Map)
    return port;
  port.shape.emplace();
  for (Expr dim : outline.dims) {
    Port::Dim &described = port.shape->emplace_back();
    if (dim == nullptr)
      continue;
    described.size = asInt(dim).value_or(-1);
    if (auto named = context().namedDims.find({std::string(dim->text), 0});
        named != context().namedDims.end() && named->second == dim)
      described.name = named->first.first;
  }
  return port;
}

Builder::Builder(const Registry &registry, BuildOptions options) : context(new Context{registry, options}) {
  Context::current = context.get();
  context->top = std::make_unique<Region>(Place::Graph, boolConst(true));
  context->region = context->top.get();
}

Builder::~Builder() {
  for (auto *release : std::exchange(objectReleasers(), {}))
    release();
  Context::current = nullptr;
}

Value Builder::addInput(const Port &port) {
  Expr handle = newVar(DType::I64, port.name);
  context->program.inputs.push_back(port);
  context->program.inputHandles.push_back(handle);
  if (port.nesting[0] == Port::Kind::Tensor && port.shape)
    return unboxInput(port, handle);
  return fromHandle(handle, outlineOf(port));
}

Values Builder::apply(const Descriptor &descriptor, const NodeUse &node) {
  Scoped name(context->nodeName, node.name);
  Scoped operatorName(context->operatorName, descriptor.name);
  Scoped frames(context->frames, {});
  Scoped rewriteDepth(context->rewriteDepth, 0);
  uint32_t mark = tensorMark();
  try {
    Values results =
        applyOperator(descriptor, {node.operands, node.attributes, node.opset, node.useCounts.size(), Caller::Model});
    Frame frame(descriptor.file, descriptor.line);
    results = listResults(descriptor, results, node);
    countUses(results, node, mark);
    return results;
  } catch (const RuleError &) {
    throw;
  } catch (const CompileError &error) {
    Frame frame(descriptor.file, descriptor.line);
    reject(error.what());
  }
}

void Builder::addOutput(const Port &declared, Value value) {
  if (!isObject(value))
    throw CompileError("output \"" + declared.name + "\" has no value");
  Scoped name(context->nodeName, declared.name);
  Scoped operatorName(context->operatorName, "output");
  if (declared.nesting[0] == Port::Kind::Optional)
    value = call(builtin::some, {value});
  else if (declared.nesting[0] == Port::Kind::Sequence)
    value = call(builtin::value_of, {value});

  Port port = describe(value);
  port.name = declared.name;
  if (port.shape && declared.shape && port.shape->size() == declared.shape->size())
    for (size_t axis = 0; axis < port.shape->size(); ++axis)
      if (Port::Dim &dim = (*port.shape)[axis]; dim.size < 0 && dim.name.empty())
        dim.name = (*declared.shape)[axis].name;
  context->program.outputs.push_back(std::move(port));
  Operand yield = value.is(Kind::Tensor) ? Operand(tensorOf(value)) : Operand(handleOf(value));
  context->top->block.yields.push_back(yield);
}

Program Builder::finish() {
  context->program.body = std::move(context->top->block);
  return std::move(context->program);
}

} // namespace onnxrule::stage
