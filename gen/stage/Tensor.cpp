// Making tensors, and reading them in expressions.
#include "gen/stage/ExprInternal.h"
#include "gen/stage/Program.h"

#include <algorithm>
#include <deque>

namespace onnxrule::stage {
namespace {

/// Maps up to this size are tracked element by element.
constexpr int64_t smallSize = 64;

/// The size, if it is known and small.
std::optional<int64_t> smallSizeOf(const Tensor *tensor) {
  bool isSmall = std::ranges::all_of(tensor->shape, [](Expr dim) { return asInt(dim).value_or(maxDim) <= smallSize; });
  std::optional<int64_t> size = isSmall ? asInt(tensor->size()) : std::nullopt;
  return size <= smallSize ? size : std::nullopt;
}

Expr readConstant(const Tensor *tensor, ExprSpan indices) {
  uint64_t offset = 0;
  for (int axis = 0; axis < tensor->rank(); ++axis) {
    // Such a read lies in code that never counts.
    if (indices[axis]->bits >= tensor->shape[axis]->bits)
      return zero(tensor->type);
    offset = offset * tensor->shape[axis]->bits + indices[axis]->bits;
  }
  return constFromMemory(tensor->type, tensor->data + offset * byteSize(tensor->type));
}

/// The element behind a load at constant indices, if it is worth tracking.
Expr trackedElement(Expr plainLoad) {
  static auto *elements = new Substitution;
  if (auto found = elements->find(plainLoad); found != elements->end())
    return found->second;
  Tensor *map = plainLoad->tensor;
  Expr element = nullptr;
  if (isTrue(inBounds(indicesOf(plainLoad), map->shape)) && workOf(map->body) <= eagerWorkLimit) {
    element = elementOf(map, indicesOf(plainLoad));
    if (element->readsData || element->hasCheck)
      element = nullptr;
  }
  return (*elements)[retain(plainLoad)] = retain(element);
}

Tensor *foldSmallMap(Tensor *map, int64_t size) {
  std::byte *data = allocateConstant(size * byteSize(map->type));
  Exprs indices(map->rank());
  for (int64_t position = 0; position < size; ++position) {
    int64_t rest = position;
    for (int axis = map->rank() - 1; axis >= 0; --axis) {
      auto dim = static_cast<int64_t>(map->shape[axis]->bits);
      indices[axis] = intConst(rest % dim);
      rest /= dim;
    }
    Expr element = elementOf(map, indices);
    if (!isConst(element))
      return map;
    constToMemory(element, data + position * byteSize(map->type));
  }
  makeConstant(map, data);
  return map;
}

} // namespace

Tensor *newTensor(DType type, Exprs shape, std::string origin) {
  static auto *tensors = new std::deque<Tensor>;
  std::ranges::for_each(shape, retain);
  return &tensors->emplace_back(type, std::move(shape), std::move(origin), static_cast<uint32_t>(tensors->size()));
}

void makeConstant(Tensor *tensor, const std::byte *data) {
  tensor->data = data;
  tensor->body = nullptr;
  tensor->indices.clear();
  tensor->isKnown = true;
}

Tensor *newConstant(DType type, std::span<const int64_t> shape, const std::byte *data) {
  Tensor *tensor = newTensor(type, {});
  for (int64_t dim : shape)
    tensor->shape.push_back(intConst(dim));
  makeConstant(tensor, data);
  return tensor;
}

std::byte *allocateConstant(size_t bytes) {
  // calloc leaves large blocks untouched until they are written.
  void *memory = std::calloc(bytes + 1, 1);
  if (memory == nullptr)
    throw CompileError("out of memory for a constant of " + std::to_string(bytes) + " bytes");
  return static_cast<std::byte *>(memory);
}

Exprs newIndices(ExprSpan shape) {
  Exprs indices;
  for (Expr dim : shape)
    indices.push_back(newIndex(dim));
  return indices;
}

Exprs extentsOf(ExprSpan indices) {
  Exprs extents;
  std::ranges::transform(indices, std::back_inserter(extents), extentOf);
  return extents;
}

Tensor *newMap(Exprs indices, Expr body, std::string origin) {
  Tensor *map = newTensor(body->type, extentsOf(indices), std::move(origin));
  std::ranges::for_each(indices, retain);
  map->indices = std::move(indices);
  map->body = retain(body);
  map->isKnown = std::ranges::all_of(map->shape, isConst) &&
                 std::ranges::all_of(body->freeVars, [&](Expr var) { return std::ranges::count(map->indices, var); }) &&
                 readsOnlyKnown(body);
  std::optional<int64_t> size = smallSizeOf(map);
  // A map over unknown tensors can still have known elements, as a slice of a partly known shape does.
  if (size && (map->isKnown || !isFloat(map->type)) && *size * workOf(body) <= eagerWorkLimit)
    return foldSmallMap(map, *size);
  return map;
}

Expr elementOf(const Tensor *map, ExprSpan indices, Expr path) {
  Substitution values;
  for (int axis = 0; axis < map->rank(); ++axis)
    values[map->indices[axis]] = indices[axis];
  return substitute(map->body, values, path);
}

Expr load(Tensor *tensor, ExprSpan indices, Expr guard) {
  guard = guard != nullptr ? guard : boolConst(true);
  if (isFalse(guard))
    return zero(tensor->type);
  Exprs operands;
  for (int axis = 0; axis < tensor->rank(); ++axis) {
    bool isZero = asInt(tensor->shape[axis]) == 1 || (indices[axis]->range.low == 0 && indices[axis]->range.high == 0);
    operands.push_back(isZero && !indices[axis]->hasCheck ? intConst(0) : indices[axis]);
  }
  bool isFixed = std::ranges::all_of(operands, isConst);
  if (isFixed && tensor->isConstant())
    return select(guard, readConstant(tensor, operands), zero(tensor->type));
  if (isFixed && tensor->isMap() && smallSizeOf(tensor)) {
    Exprs unguarded = operands;
    unguarded.push_back(boolConst(true));
    if (Expr element = trackedElement(intern(Op::Load, tensor->type, unguarded, 0, {}, tensor)))
      return select(guard, element, zero(tensor->type));
  }
  operands.push_back(guard);
  return intern(Op::Load, tensor->type, operands, 0, {}, tensor);
}

Expr loadOnPath(Tensor *tensor, ExprSpan indices, Expr path) {
  return load(tensor, indices, isTrue(path) || isTrue(inBounds(indices, tensor->shape)) ? nullptr : path);
}

Expr evaluateElement(Tensor *tensor, ExprSpan indices) {
  if (!tensor->isKnown)
    return nullptr;
  if (tensor->isConstant())
    return readConstant(tensor, indices);
  // Without this, tensors that each read the one before twice would take exponential time.
  static auto *values = new Substitution;
  Expr element = transform(elementOf(tensor, indices), [](Expr node) {
    if (node->op != Op::Load || !std::ranges::all_of(node->operands, isConst))
      return node;
    if (auto found = values->find(node); found != values->end())
      return found->second;
    Expr value = evaluateElement(node->tensor, indicesOf(node));
    return (*values)[retain(node)] = value != nullptr ? retain(value) : node;
  });
  return isConst(element) ? element : nullptr;
}

} // namespace onnxrule::stage
