// The built-in functions on stages, scalars and lists.
#include "gen/stage/values/Containers.h"

#include <algorithm>

namespace onnxrule::stage {

namespace {

Value only(Args args) {
  expectArguments(args, 1, 1);
  return args[0];
}

Value unaryBuiltin(Op op, Args args) {
  expectArguments(args, 1, 1);
  return lift(args, [&](Args scalars) { return arithmetic(op, scalars[0]); });
}

Value combineAll(Op op, Value start, Args items) {
  for (Value item : items)
    start = elementwise(op, start, item);
  return start;
}

/// `min` and `max` take one list, or several values.
Value extreme(Op op, Args args) {
  Args items = args.size() == 1 && hasItems(args[0]) ? itemsOf(args[0]) : args;
  if (items.size() == 0)
    fail("an empty list has no " + std::string(nameOf(op)));
  return combineAll(op, items[0], {items.data + 1, items.size() - 1});
}

Value choose(Value condition, Value then, Value otherwise) {
  return ifElse(condition, {}, [&] { return then; }, [&] { return otherwise; });
}

Expr reinterpret(Value value, DType type) {
  Expr source = exprOf(value);
  // An element of f16 or bf16 was widened when it was read.
  if (byteSize(type) == 2 && source->op == Op::Cast && isHalf(source->operands[0]->type))
    source = source->operands[0];
  else if (isHalf(value.type) && byteSize(type) == 2)
    source = convert(value, value.type);
  else if (value.isWeak && byteSize(type) != 8) {
    static constexpr std::array unsignedTypes = {DType::U8, DType::U16, DType::U32};
    source = convert(value, isFloat(value.type) ? DType::F32 : unsignedTypes[byteSize(type) / 2]);
  }
  if (byteSize(source->type) != byteSize(type))
    reject("there is no bitcast from " + std::string(nameOf(source->type)) + " to " + std::string(nameOf(type)));
  return bitcast(source, type);
}

bool comesBefore(Value left, Value right) {
  if (left.is(Kind::Text))
    return textOf(left) < textOf(right);
  if (hasItems(left))
    return std::ranges::lexicographical_compare(itemsOf(left), itemsOf(right), comesBefore);
  return holds(left < right);
}

} // namespace

Value builtin::known(Args args) {
  Value value = settle(only(args));
  if (!value.isNone() && !isKnown(value))
    reject("it needs a value that is not known when the model is compiled, such as a dim or an operand that decides a "
           "rank");
  return value;
}

Value builtin::is_known(Args args) { return boolean(only(args).isNone() || isKnown(args[0])); }
Value builtin::proven(Args args) { return boolean(holds(only(args))); }
Value builtin::error(Args args) { fail(messageOf(only(args))); }

Value builtin::abs(Args args) { return unaryBuiltin(Op::Abs, args); }
Value builtin::sqrt(Args args) { return unaryBuiltin(Op::Sqrt, args); }
Value builtin::floor(Args args) { return unaryBuiltin(Op::Floor, args); }
Value builtin::ceil(Args args) { return unaryBuiltin(Op::Ceil, args); }
Value builtin::round(Args args) { return unaryBuiltin(Op::Round, args); }
Value builtin::min(Args args) { return extreme(Op::Min, args); }
Value builtin::max(Args args) { return extreme(Op::Max, args); }

Value builtin::rem(Args args) {
  expectArguments(args, 2, 2);
  return elementwise(Op::Rem, args[0], args[1]);
}

Value builtin::bitcast(Args args) {
  expectArguments(args, 2, 2);
  return lift({args.data, 1}, [&](Args scalars) { return scalar(reinterpret(scalars[0], typeOf(args[1]))); });
}

Value builtin::type_of(Args args) {
  int64_t code = knownInteger(only(args), "an element type");
  std::optional<DType> type = dtypeFromCode(code);
  if (!type)
    fail(std::to_string(code) + " is not a supported element type");
  return elementType(*type);
}

Value builtin::len(Args args) {
  if (only(args).is(Kind::Sequence))
    return sequenceLength(args[0]);
  return integer(std::ssize(itemsOf(args[0].is(Kind::Text) ? chars(args) : args[0])));
}

Value builtin::sum(Args args) { return combineAll(Op::Add, integer(0), itemsOf(only(args))); }
Value builtin::product(Args args) { return combineAll(Op::Mul, integer(1), itemsOf(only(args))); }
Value builtin::any(Args args) { return combineAll(Op::Or, boolean(false), itemsOf(only(args))); }
Value builtin::all(Args args) { return combineAll(Op::And, boolean(true), itemsOf(only(args))); }

Value builtin::zip(Args args) {
  expectArguments(args, 1, SIZE_MAX);
  size_t length = itemsOf(args[0]).size();
  for (Value other : args)
    if (itemsOf(other).size() != length)
      fail("lists of " + std::to_string(length) + " and " + std::to_string(itemsOf(other).size()) +
           " items do not go together");
  Values rows;
  for (size_t position = 0; position < length; ++position) {
    Values row;
    for (Value column : args)
      row.push_back(partsOf(column)[position]);
    rows.push_back(tupleOf(std::move(row)));
  }
  return listOf(std::move(rows));
}

Value builtin::enumerate(Args args) { return call(zip, {range(integer(0), len(args)), args[0]}); }

Value builtin::reverse(Args args) {
  Args items = itemsOf(only(args));
  return listOf(Values(std::make_reverse_iterator(items.end()), std::make_reverse_iterator(items.begin())));
}

Value builtin::repeat(Args args) {
  expectArguments(args, 2, 2);
  return listOf(Values(itemsOf(range(integer(0), args[1])).size(), args[0]));
}

Value builtin::replace(Args args) {
  expectArguments(args, 3, 3);
  Value length = len({args.data, 1});
  Value position = choose(args[1] < integer(0), args[1] + length, args[1]);
  if (isKnown(position))
    index(args[0], {args[1]}); // Fails if it is outside.
  Values result;
  for (Value item : itemsOf(args[0]))
    result.push_back(choose(equal(position, integer(std::ssize(result))), args[2], item));
  return withParts(args[0], std::move(result));
}

Value builtin::index_of(Args args) {
  expectArguments(args, 2, 2);
  Args items = itemsOf(args[0]);
  Value result = integer(-1);
  for (int64_t position = std::ssize(items) - 1; position >= 0; --position)
    result = choose(equal(items[position], args[1]), integer(position), result);
  return result;
}

Value builtin::flatten(Args args) {
  Values result;
  for (Value inner : itemsOf(only(args)))
    std::ranges::copy(itemsOf(inner), std::back_inserter(result));
  return listOf(std::move(result));
}

Value builtin::sorted(Args args) {
  Args items = itemsOf(known(args));
  Values result(items.begin(), items.end());
  std::ranges::sort(result, comesBefore);
  return listOf(std::move(result));
}

Value builtin::fresh_seed(Args args) {
  expectArguments(args, 0, 0);
  // Kernels never call the runtime, so the seed is drawn before the one that uses it.
  Region *graph = &region();
  while (graph->place != Place::Graph)
    graph = graph->parent;
  Enter enter(*graph);
  return scalar(evaluateNow(hostCall("fresh_seed", DType::U64, Exprs{intConst(context().seedSites++)}), "seed"));
}

} // namespace onnxrule::stage
