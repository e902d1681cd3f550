#include "gen/stage/values/Objects.h"

#include "gen/stage/values/Scalars.h"

#include <algorithm>
#include <cstring>

namespace onnxrule::stage {

std::vector<void (*)()> &objectReleasers() {
  static std::vector<void (*)()> releasers;
  return releasers;
}

Value integer(int64_t value) { return weak(intConst(value)); }
Value unsignedInteger(uint64_t value) { return weak(intConst(static_cast<int64_t>(value), DType::U64)); }
Value real(double value) { return weak(floatConst(value)); }
Value boolean(bool value) { return scalar(boolConst(value)); }
Value text(std::string_view value) { return {.kind = Kind::Text, .object = keep(std::string(value))}; }
Value elementType(DType type) { return {.kind = Kind::Type, .type = type}; }
Value typeSet(TypeSet types) { return {.kind = Kind::Types, .types = types}; }
Value tensorValue(Tensor *tensor) { return {.kind = Kind::Tensor, .object = tensor}; }
Value graphValue(Graph graph) { return {.kind = Kind::Graph, .object = keep(std::move(graph))}; }
Value descriptionValue(const Port &description) { return {.kind = Kind::Description, .object = keep(description)}; }

Value scalar(Expr expr) {
  if (expr->type == DType::String && isConst(expr))
    return text(stringTable()[expr->bits]);
  return {.kind = Kind::Scalar, .type = expr->type, .object = isHalf(expr->type) ? cast(expr, DType::F32) : expr};
}

Value spread(Value list) {
  list.isSpread = true;
  return list;
}

Values expand(Items items) {
  Values result;
  for (Value item : items) {
    if (item.isSpread)
      std::ranges::copy(itemsOf(item), std::back_inserter(result));
    else
      result.push_back(item);
  }
  return result;
}

Value listOf(Values items) { return {.kind = Kind::List, .object = keep(Aggregate{std::move(items)})}; }
Value tupleOf(Values items) { return {.kind = Kind::Tuple, .object = keep(Aggregate{std::move(items)})}; }
Value list(Items items) { return listOf(expand(items)); }
Value tuple(Items items) { return tupleOf(expand(items)); }
Value newList() { return listOf(Values{}); }
void push(Value list, Value item) { const_cast<Values &>(partsOf(list)).push_back(item); }

Value listOf(ExprSpan exprs) {
  Values items;
  std::ranges::transform(exprs, std::back_inserter(items), scalar);
  return listOf(std::move(items));
}

Value withParts(Value aggregate, Values parts) {
  return {.kind = aggregate.kind, .object = keep(Aggregate{std::move(parts), objectOf<Aggregate>(aggregate).names})};
}

Value record(std::initializer_list<Field> fields) {
  Aggregate result;
  auto set = [&](std::string_view name, Value value) {
    size_t position = std::ranges::find(result.names, name) - result.names.begin();
    if (position == result.names.size()) {
      result.names.push_back(name);
      result.items.emplace_back();
    }
    result.items[position] = value;
  };
  for (const Field &field : fields) {
    if (!field.name.empty())
      continue;
    const auto &other = objectOf<Aggregate>(expect(field.value, Kind::Record));
    for (size_t position = 0; position < other.names.size(); ++position)
      set(other.names[position], other.items[position]);
  }
  for (const Field &field : fields)
    if (!field.name.empty())
      set(field.name, field.value);
  return {.kind = Kind::Record, .object = keep(std::move(result))};
}

Args itemsOf(Value list) {
  if (!isAggregate(list))
    reject("expected a list, but got " + kindOf(list));
  return argsOf(partsOf(list));
}

Value function(Entry entry) {
  return closure([entry](Args args) { return entry(args); });
}

Value newClosure(Value (*entry)(const void *, Args), const void *captures, size_t size) {
  Values *copy = keep(Values(size / sizeof(Value) + 1));
  std::memcpy(static_cast<void *>(copy->data()), captures, size);
  return {.kind = Kind::Function, .object = keep(Closure{entry, copy->data()})};
}

void expectArguments(Args args, size_t fewest, size_t most) {
  if (args.size() < fewest || args.size() > most)
    reject("a function that takes " + std::to_string(args.size() < fewest ? fewest : most) + " arguments was given " +
           std::to_string(args.size()));
}

bool isIdentical(Value left, Value right) {
  if (left.kind != right.kind || left.isWeak != right.isWeak || left.type != right.type || left.types != right.types)
    return false;
  if (left.object == right.object)
    return true;
  if (isAggregate(left))
    return objectOf<Aggregate>(left).names == objectOf<Aggregate>(right).names &&
           std::ranges::equal(partsOf(left), partsOf(right), isIdentical);
  return left.is(Kind::Text) && textOf(left) == textOf(right);
}

static std::string kindName(Kind kind) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"none", "a scalar", "text", "a list", "a tuple", "a record", "a function", "an element type", "a set of types",
       "a tensor", "a tensor of run-time rank", "a sequence", "an optional", "a map", "a graph", "a type",
       "text with run-time values"});
  static_assert(names.size() == static_cast<size_t>(Kind::Template) + 1);
  return std::string(names[static_cast<size_t>(kind)]);
}

std::string kindOf(Value value) { return kindName(value.kind); }

Value expect(Value value, Kind kind) {
  if (value.kind != kind)
    reject("expected " + kindName(kind) + ", but got " + kindOf(value));
  return value;
}

Tensor *tensorOf(Value value) { return const_cast<Tensor *>(&objectOf<Tensor>(expect(value, Kind::Tensor))); }
std::string_view textOf(Value value) { return objectOf<std::string>(expect(settle(value), Kind::Text)); }
DType typeOf(Value value) {
  return value.is(Kind::Description) ? objectOf<Port>(value).type : expect(value, Kind::Type).type;
}
TypeSet typesOf(Value value) { return value.is(Kind::Types) ? value.types : setOf(typeOf(value)); }

} // namespace onnxrule::stage
