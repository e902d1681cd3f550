// Indexing, slicing, fields and calls.
#include "gen/stage/values/Containers.h"
#include "gen/stage/values/Tensors.h"

#include <algorithm>

namespace onnxrule::stage {

namespace {

/// A list of more constants than this is looked up in memory when its index is a run-time value.
constexpr size_t longestChoice = 8;

Value lookUp(Value list, Expr position) {
  const auto &aggregate = objectOf<Aggregate>(list);
  ScalarType type = scalarTypeOf(aggregate.items[0]);
  for (Value item : aggregate.items)
    type = common(type, scalarTypeOf(item));
  if (aggregate.table == nullptr)
    aggregate.table = tensorOf(toTensor(list, type.type));
  return scalarOfType(load(aggregate.table, {&position, 1}, inBounds({&position, 1}, aggregate.table->shape)), type);
}

/// The item at a run-time position, which has been checked.
Value pick(Value list, Expr position) {
  const Values &items = partsOf(list);
  if (items.size() > longestChoice && std::ranges::all_of(items, [](Value item) {
        return item.is(Kind::Text) || (item.is(Kind::Scalar) && isConst(exprOf(item)));
      }))
    return lookUp(list, position);
  Value result = items.back();
  for (int64_t candidate = std::ssize(items) - 2; candidate >= 0; --candidate)
    result = ifElse(
        scalar(equal(position, intConst(candidate))), {}, [&] { return items[candidate]; }, [&] { return result; });
  return result;
}

/// Counts a negative position from the end.
Expr positionIn(Value list, Value position) {
  Expr given = resolve(indexOf(position));
  return select(lessThan(given, intConst(0)), add(given, intConst(std::ssize(partsOf(list)))), given);
}

Value itemOf(Value list, Value given) {
  Expr position = positionIn(list, given);
  Expr length = intConst(std::ssize(partsOf(list)));
  Expr inside = partsOf(list).empty() ? boolConst(false) : inBounds({&position, 1}, {&length, 1});
  if (position->readsData || isConst(inside))
    require(inside, [&] {
      return interpolate({text("index "), given, text(" is outside a list of length "), scalar(length)});
    });
  return isConst(position) ? partsOf(list)[*asInt(position)] : pick(list, position);
}

Value onlyIndex(Value base, const Values &indices) {
  if (indices.size() != 1)
    reject(kindOf(base) + " takes one index");
  return indices[0];
}

Value limitOf(DType type, bool highest) {
  if (isFloat(widened(type)))
    return scalarOfType(floatConst((highest ? 1 : -1) * std::numeric_limits<double>::infinity(), widened(type)),
                        {type});
  if (type == DType::Bool)
    return boolean(highest);
  bool isNarrow = type == DType::I4 || type == DType::I2 || type == DType::U4 || type == DType::U2;
  if (!isNarrow && !isInteger(type))
    reject(std::string(nameOf(type)) + " has no lowest and highest value");
  bool hasSign = isSigned(type) || type == DType::I4 || type == DType::I2;
  auto top = static_cast<int64_t>(~uint64_t{0} >> (64 - bitWidth(type) + (hasSign ? 1 : 0)));
  int64_t bottom = hasSign ? -top - 1 : 0;
  return isNarrow ? integer(highest ? top : bottom) : scalar(intConst(highest ? top : bottom, type));
}

Value declaredShape(const std::optional<Port> &port) {
  if (!port || !port->shape)
    return none;
  Values dims;
  for (const Port::Dim &dim : *port->shape)
    dims.push_back(integer(std::max<int64_t>(dim.size, 0)));
  return listOf(std::move(dims));
}

std::optional<Value> graphField(const Graph &graph, std::string_view name) {
  if (name == "input_count")
    return integer(static_cast<int64_t>(graph.inputCount));
  if (name == "output_count")
    return integer(std::ssize(graph.outputs));
  if (name != "output_types" && name != "output_shapes")
    return std::nullopt;
  Values result;
  for (const std::optional<Port> &port : graph.outputs)
    result.push_back(name == "output_shapes" ? declaredShape(port) : port ? elementType(port->type) : none);
  return listOf(std::move(result));
}

std::optional<Value> findField(Value base, std::string_view name) {
  if (base.is(Kind::Record)) {
    const auto &record = objectOf<Aggregate>(base);
    auto found = std::ranges::find(record.names, name);
    return found == record.names.end() ? std::nullopt : std::optional(record.items[found - record.names.begin()]);
  }
  if (base.is(Kind::Graph))
    return graphField(objectOf<Graph>(base), name);
  if (name == "type" && isScalar(base))
    return elementType(widened(scalarTypeOf(base).type));
  if (name == "type" && isObject(base))
    return elementType(outlineOf(base).type);
  if (base.is(Kind::Tensor)) {
    if (name == "shape")
      return listOf(tensorOf(base)->shape);
    if (name == "rank")
      return integer(tensorOf(base)->rank());
    if (name == "size")
      return scalar(tensorOf(base)->size());
  }
  if (base.is(Kind::Unranked) && name == "rank")
    return rankOf(base);
  if (base.is(Kind::Map) && (name == "keys" || name == "values"))
    return mapPart(base, name == "keys" ? 0 : 1);
  if (base.is(Kind::Type) && name == "bits")
    return integer(bitWidth(base.type));
  if (base.is(Kind::Type) && (name == "lowest" || name == "highest"))
    return limitOf(base.type, name == "highest");
  return std::nullopt;
}

Value callGraph(const Graph &graph, Values inputs) {
  requireGraph("calling a graph");
  if (inputs.size() != graph.inputCount)
    fail("the graph has " + std::to_string(graph.inputCount) + " inputs, but needs " + std::to_string(inputs.size()));
  for (Value &input : inputs)
    if (!isObject(input))
      input = toTensor(input);
  try {
    return listOf(graph.stage(inputs));
  } catch (RuleError &error) {
    error.isFromGraph = true;
    throw;
  }
}

} // namespace

Value index(Value base, Items indices) {
  Values written = expand(indices);
  if (isAggregate(base))
    return itemOf(base, onlyIndex(base, written));
  if (base.is(Kind::Text))
    return itemOf(call(builtin::chars, {base}), onlyIndex(base, written));
  if (base.is(Kind::Sequence))
    return sequenceItem(base, onlyIndex(base, written));
  if (base.is(Kind::Unranked))
    return forEachRank(base, [&](Value tensor) { return readElement(tensorOf(tensor), argsOf(written)); });
  return readElement(tensorOf(base), argsOf(written));
}

Value indexOr(Value base, Items indices, Thunk fallback) {
  if (base.isNone())
    return fallback();
  if (base.is(Kind::Tensor))
    return readElementOr(tensorOf(base), argsOf(expand(indices)), fallback);
  if (!isAggregate(base))
    return orElse(index(base, indices), fallback);
  Value given = onlyIndex(base, expand(indices));
  Expr position = positionIn(base, given);
  Expr length = intConst(std::ssize(partsOf(base)));
  return ifElse(
      scalar(inBounds({&position, 1}, {&length, 1})), {}, [&] { return orElse(itemOf(base, given), fallback); },
      fallback);
}

Value slice(Value base, Value first, Value end) {
  if (base.is(Kind::Text))
    return call(builtin::join, {slice(call(builtin::chars, {base}), first, end)});
  Args items = itemsOf(base);
  auto length = std::ssize(items);
  auto bound = [&](Value given, int64_t missing) {
    int64_t position = given.isNone() ? missing : knownInteger(given, "the bound of a slice");
    return std::clamp<int64_t>(position < 0 ? position + length : position, 0, length);
  };
  int64_t from = bound(first, 0);
  Values part(items.begin() + from, items.begin() + std::max(from, bound(end, length)));
  return base.is(Kind::List) ? listOf(std::move(part)) : tupleOf(std::move(part));
}

Value field(Value base, std::string_view name) {
  std::optional<Value> found = findField(base, name);
  if (!found)
    reject(kindOf(base) + " has no field `" + std::string(name) + "`");
  return *found;
}

Args unpack(Value whole, size_t count, int starAt) {
  Args items = itemsOf(whole);
  if (starAt < 0 ? items.size() != count : items.size() + 1 < count)
    fail("expected " + std::string(starAt < 0 ? "" : "at least ") + std::to_string(starAt < 0 ? count : count - 1) +
         " dims or values, but there are " + std::to_string(items.size()));
  if (starAt < 0)
    return items;
  const Value *starEnd = items.end() - (count - 1 - starAt);
  Values parts(items.begin(), items.begin() + starAt);
  parts.push_back(listOf(Values(items.begin() + starAt, starEnd)));
  parts.insert(parts.end(), starEnd, items.end());
  return itemsOf(listOf(std::move(parts)));
}

Value call(Value callee, Items arguments) {
  Values args = expand(arguments);
  if (callee.is(Kind::Graph))
    return callGraph(objectOf<Graph>(callee), std::move(args));
  if (callee.is(Kind::Type)) {
    expectArguments(argsOf(args), 1, 1);
    if (args[0].is(Kind::Tensor))
      return toTensor(args[0], callee.type);
    return lift(argsOf(args), [&](Args scalars) { return scalar(convert(scalars[0], callee.type)); });
  }
  const auto &function = objectOf<Closure>(expect(callee, Kind::Function));
  return function.entry(function.captures, argsOf(args));
}

Value call(Entry callee, Items arguments) { return callee(argsOf(expand(arguments))); }

} // namespace onnxrule::stage
