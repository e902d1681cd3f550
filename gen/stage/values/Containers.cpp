#include "gen/stage/values/Containers.h"

#include "gen/stage/values/Tensors.h"

#include <algorithm>
#include <bit>

namespace onnxrule::stage {

namespace {

using Nesting = Port::Kind;

/// Longer sequences get a handle, so that a chain of insertions stays linear.
constexpr size_t mostItemsAtHand = 64;

Ranks onlyRank(size_t rank) { return rank < 63 ? Ranks{1} << rank : anyRank; }

const Boxed &containerOf(Value value) { return objectOf<Boxed>(value); }

Value containerValue(Boxed container) {
  static constexpr std::array kinds = {Kind::Unranked, Kind::Sequence, Kind::Optional, Kind::Map};
  return {.kind = kinds[static_cast<size_t>(container.outline.nesting[0])], .object = keep(std::move(container))};
}

Expr callHost(std::string_view function, const Exprs &arguments, Range range = {}) {
  requireGraph("using a sequence, an optional or a map");
  return evaluateNow(hostCall(function, DType::I64, arguments), function, range);
}

std::string spell(const Outline &outline) {
  static constexpr std::array names = {"tensor of ", "sequence of ", "optional ", "map to "};
  std::string result;
  for (Nesting level : outline.nesting)
    result += names[static_cast<size_t>(level)];
  return result.append(nameOf(outline.type));
}

/// The position as a number, if the sequence's items are at hand. It must be below the length plus `spare`.
std::optional<size_t> knownPosition(const Boxed &sequence, Value position, int spare) {
  std::optional<int64_t> known = asInt(resolve(indexOf(position)));
  if (sequence.handle != nullptr || !known)
    return std::nullopt;
  if (*known < 0 || *known >= std::ssize(sequence.contents) + spare)
    fail("position " + std::to_string(*known) + " is outside a sequence of length " +
         std::to_string(sequence.contents.size()));
  return *known;
}

Value unbox(Expr handle, const Outline &outline) {
  requireGraph("using a sequence, an optional or a map");
  Exprs shape = outline.dims;
  Exprs binds;
  for (Expr &dim : shape)
    if (dim == nullptr)
      dim = binds.emplace_back(newDim("dim"));
  Tensor *tensor = newTensor(outline.type, shape, context().nodeName);
  emit(Unbox{tensor, handle, binds});
  return tensorValue(tensor);
}

/// `length` is 0 whenever this runs.
Value emptyStack(const Outline &item, Expr length, Value declaredShape) {
  Exprs dims = declaredShape.isNone() ? Exprs{} : indicesFrom(itemsOf(declaredShape));
  if (std::has_single_bit(item.ranks)) {
    dims.resize(item.dims.size(), intConst(0));
    for (size_t axis = 0; axis < dims.size(); ++axis)
      dims[axis] = item.dims[axis] != nullptr ? item.dims[axis] : dims[axis];
  }
  return defineTensor({scalar(length), listOf(dims)}, [&](Args) { return scalar(zero(item.type)); }, item.type);
}

} // namespace

bool Outline::isRankedTensor() const { return nesting[0] == Nesting::Tensor && std::has_single_bit(ranks); }

Outline Outline::inner() const {
  Outline result = *this;
  result.nesting.erase(result.nesting.begin());
  return result;
}

Outline Outline::within(Nesting container) const {
  Outline result = *this;
  result.nesting.insert(result.nesting.begin(), container);
  return result;
}

void Outline::leave(const Region &inner) {
  for (Expr &dim : dims)
    if (dim != nullptr && !dim->freeVars.empty() && dim->freeVars.back()->id > inner.firstId)
      dim = nullptr;
}

bool isObject(Value value) {
  return value.is(Kind::Tensor) || value.is(Kind::Unranked) || value.is(Kind::Sequence) || value.is(Kind::Optional) ||
         value.is(Kind::Map);
}

Outline outlineOf(Value value) {
  if (isObject(value) && !value.is(Kind::Tensor))
    return containerOf(value).outline;
  Tensor *tensor = tensorOf(value);
  return {.nesting = {Nesting::Tensor}, .type = tensor->type, .ranks = onlyRank(tensor->rank()), .dims = tensor->shape};
}

Outline outlineOf(const Port &port) {
  Outline result{.nesting = port.nesting, .type = port.type, .keyType = port.keyType, .ranks = anyRank};
  if (port.nesting.back() == Nesting::Map) {
    result.ranks = onlyRank(1);
    result.dims = {nullptr};
  } else if (port.shape) {
    result.ranks = onlyRank(port.shape->size());
    for (const Port::Dim &dim : *port.shape)
      result.dims.push_back(dim.size >= 0 ? intConst(dim.size) : nullptr);
  }
  return result;
}

Outline join(Outline left, Outline right) {
  if (left.nesting[0] == Nesting::Optional || right.nesting[0] == Nesting::Optional) {
    auto content = [](const Outline &side) { return side.nesting[0] == Nesting::Optional ? side.inner() : side; };
    return join(content(left), content(right)).within(Nesting::Optional);
  }
  if (left.nesting[0] == right.nesting[0] && (left.ranks == 0 || right.ranks == 0))
    return right.ranks == 0 ? left : right;
  if (left.nesting != right.nesting || left.type != right.type || left.keyType != right.keyType)
    reject("a value cannot be both " + spell(left) + " and " + spell(right));
  left.ranks |= right.ranks;
  if (!std::has_single_bit(left.ranks))
    left.dims.clear();
  for (size_t axis = 0; axis < left.dims.size(); ++axis)
    if (left.dims[axis] != right.dims[axis])
      left.dims[axis] = nullptr;
  return left;
}

Expr handleOf(Value value) {
  requireGraph("using a sequence, an optional or a map");
  if (value.is(Kind::Tensor)) {
    Expr handle = newVar(DType::I64, "box");
    emit(Box{handle, tensorOf(value)});
    return handle;
  }
  const Boxed &container = containerOf(value);
  if (container.handle != nullptr)
    return container.handle;
  if (value.is(Kind::Optional))
    return container.contents.empty() ? intConst(0) : handleOf(container.contents[0]);
  // Not shared with other empty sequences: appending is only quick while nothing else has appended to the same one.
  Expr handle = newVar(DType::I64, "sequence");
  emit(Let{handle, hostCall("sequence_empty", DType::I64, {})});
  for (int64_t position = 0; position < std::ssize(container.contents); ++position)
    handle = callHost("sequence_insert", {handle, intConst(position), handleOf(container.contents[position])});
  return handle;
}

Value fromHandle(Expr handle, const Outline &outline) {
  return outline.isRankedTensor() ? unbox(handle, outline) : containerValue({outline, handle});
}

Value rankOf(Value unranked) { return scalar(callHost("tensor_rank", {handleOf(unranked)}, {0, maxDim})); }

Value forEachRank(Value unranked, Callback<Value> use) {
  const Boxed &boxed = containerOf(unranked);
  if (boxed.outline.ranks == anyRank)
    reject("it needs the rank of an operand, which is not known when the model is compiled");
  Value actual = rankOf(unranked);
  auto tryRanks = [&](this const auto &self, Ranks ranks) -> Value {
    int rank = std::countr_zero(ranks);
    auto useRank = [&] { return use(unbox(boxed.handle, {.type = boxed.outline.type, .dims = Exprs(rank)})); };
    if (std::has_single_bit(ranks))
      return useRank();
    return ifElse(equal(actual, integer(rank)), {}, useRank, [&] { return self(ranks & (ranks - 1)); });
  };
  return tryRanks(boxed.outline.ranks);
}

Value sequenceLength(Value sequence) {
  const Boxed &container = containerOf(sequence);
  if (container.handle == nullptr)
    return integer(std::ssize(container.contents));
  return scalar(callHost("sequence_length", {container.handle}, {0, maxDim}));
}

Value sequenceItem(Value sequence, Value position) {
  const Boxed &container = containerOf(sequence);
  if (std::optional<size_t> known = knownPosition(container, position, 0))
    return container.contents[*known];
  if (container.outline.ranks == 0)
    fail("the sequence is empty");
  return fromHandle(callHost("sequence_at", {handleOf(sequence), indexOf(position)}), container.outline.inner());
}

Value mapPart(Value map, int part) {
  const Boxed &container = containerOf(map);
  if (container.handle == nullptr)
    return container.contents[part];
  const Outline &outline = container.outline;
  return unbox(callHost("sequence_at", {container.handle, intConst(part)}),
               {.type = part == 0 ? outline.keyType : outline.type, .dims = outline.dims});
}

Value builtin::sequence(Args args) {
  expectArguments(args, 1, 1);
  return containerValue({{.nesting = {Nesting::Sequence, Nesting::Tensor}, .type = typeOf(args[0])}});
}

Value builtin::is_sequence(Args args) {
  expectArguments(args, 1, 1);
  return boolean(args[0].is(Kind::Sequence));
}

Value builtin::insert(Args args) {
  expectArguments(args, 3, 3);
  Boxed result = containerOf(expect(args[0], Kind::Sequence));
  Value item = isObject(args[2]) ? args[2] : toTensor(args[2]);
  result.outline = stage::join(result.outline, outlineOf(item).within(Nesting::Sequence));
  std::optional<size_t> known = knownPosition(result, args[1], 1);
  if (!known || result.contents.size() >= mostItemsAtHand)
    return fromHandle(callHost("sequence_insert", {handleOf(args[0]), indexOf(args[1]), handleOf(item)}),
                      result.outline);
  result.contents.insert(result.contents.begin() + static_cast<ptrdiff_t>(*known), item);
  return containerValue(std::move(result));
}

Value builtin::append(Args args) {
  expectArguments(args, 2, 2);
  return call(insert, {args[0], sequenceLength(expect(args[0], Kind::Sequence)), args[1]});
}

Value builtin::erase(Args args) {
  expectArguments(args, 2, 2);
  Boxed result = containerOf(expect(args[0], Kind::Sequence));
  std::optional<size_t> known = knownPosition(result, args[1], 0);
  if (!known)
    return fromHandle(callHost("sequence_erase", {handleOf(args[0]), indexOf(args[1])}), result.outline);
  result.contents.erase(result.contents.begin() + static_cast<ptrdiff_t>(*known));
  return containerValue(std::move(result));
}

Value builtin::stack(Args args) {
  expectArguments(args, 2, 2);
  Outline item = containerOf(expect(args[0], Kind::Sequence)).outline.inner();
  if (item.nesting[0] != Nesting::Tensor)
    reject("only tensors can be stacked");
  if (item.ranks == 0)
    return emptyStack(item, intConst(0), args[1]);

  Expr length = bindDim(indexOf(sequenceLength(args[0])));
  Outline stacked = item;
  stacked.ranks = std::countl_zero(item.ranks) < 2 ? anyRank : item.ranks << 1;
  if (stacked.isRankedTensor())
    stacked.dims.insert(stacked.dims.begin(), length);
  auto stackItems = [&] { return fromHandle(callHost("sequence_stack", {handleOf(args[0])}), stacked); };
  auto stackNothing = [&] { return emptyStack(item, length, args[1]); };
  return ifElse(scalar(equal(length, intConst(0))), {}, stackNothing, stackItems);
}

Value builtin::some(Args args) {
  expectArguments(args, 1, 1);
  if (args[0].is(Kind::Optional))
    return args[0];
  return containerValue({outlineOf(args[0]).within(Nesting::Optional), nullptr, {args[0]}});
}

Value builtin::nothing(Args args) {
  expectArguments(args, 1, 1);
  Outline content = args[0].is(Kind::Description) ? outlineOf(objectOf<Port>(args[0]))
                                                  : Outline{.nesting = {Nesting::Tensor}, .type = typeOf(args[0])};
  content.ranks = 0;
  content.dims.clear();
  return containerValue({content.nesting[0] == Nesting::Optional ? content : content.within(Nesting::Optional)});
}

Value builtin::has_value(Args args) {
  expectArguments(args, 1, 1);
  if (!args[0].is(Kind::Optional))
    return boolean(!args[0].isNone());
  const Boxed &optional = containerOf(args[0]);
  if (optional.handle == nullptr)
    return boolean(!optional.contents.empty());
  return scalar(negation(equal(optional.handle, intConst(0))));
}

Value builtin::value_of(Args args) {
  require(conditionOf(has_value(args)), [] { return text("the optional is empty"); });
  if (!args[0].is(Kind::Optional))
    return args[0];
  const Boxed &optional = containerOf(args[0]);
  if (optional.handle == nullptr)
    return optional.contents[0];
  Outline content = optional.outline.inner();
  if (content.ranks == 0 && content.nesting[0] != Nesting::Sequence)
    fail("the optional is empty");
  return fromHandle(optional.handle, content);
}

Value builtin::make_map(Args args) {
  expectArguments(args, 2, 2);
  Values parts = {toTensor(args[0]), toTensor(args[1])};
  Tensor *keys = tensorOf(parts[0]);
  Tensor *values = tensorOf(parts[1]);
  if (keys->rank() != 1 || values->rank() != 1)
    fail("a map's keys and values must have rank 1");
  require(equal(keys->shape[0], values->shape[0]), [&] {
    return interpolate(
        {text("a map has "), scalar(keys->shape[0]), text(" keys, but "), scalar(values->shape[0]), text(" values")});
  });
  return containerValue({{{Nesting::Map}, values->type, keys->type, onlyRank(1), keys->shape}, nullptr, parts});
}

} // namespace onnxrule::stage
