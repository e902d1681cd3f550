#include "targets/kernels/Nest.h"

#include "gen/stage/Polynomial.h"
#include "targets/kernels/Structure.h"

#include <numeric>

namespace onnxrule::kernels {

using namespace stage;

namespace {

/// One of `indices` that `expr` divides by a factor of its extent, and that factor.
std::optional<std::pair<Expr, Expr>> findDivision(Expr expr, ExprSpan indices) {
  std::optional<std::pair<Expr, Expr>> found;
  walk(expr, [&](Expr node) {
    if (found || !dependsOnAny(node, indices))
      return false;
    if (node->op != Op::FloorDiv && node->op != Op::Mod)
      return true;
    Expr index = node->operands[0];
    Expr factor = node->operands[1];
    if (std::ranges::contains(indices, index) && factor->isExact && !factor->readsData &&
        std::ranges::none_of(factor->freeVars, [](Expr var) { return var->op == Op::Index; }) &&
        mul(floorDiv(extentOf(index), factor), factor) == extentOf(index))
      found = {index, factor};
    return true;
  });
  return found;
}

Expr splitReduction(Expr node) {
  std::optional<Reduction> reduction = node->op == Op::Result ? asReduction(node->operands[0]) : std::nullopt;
  if (!reduction || !findDivision(reduction->term, reduction->indices))
    return node;
  Nest terms{reduction->indices, {}, reduction->term, boolConst(true)};
  terms.splitDivisions();
  return makeReduction({reduction->op, terms.indices, reduction->initial, terms.body});
}

} // namespace

Order orderOf(const Tensor *tensor) {
  Order order = tensor->layout.order;
  if (order.empty()) {
    order.resize(tensor->rank());
    std::iota(order.begin(), order.end(), 0);
  }
  return order;
}

Order withoutUnitAxes(const Tensor *tensor, Order order) {
  std::erase_if(order, [&](int axis) { return asInt(tensor->shape[axis]) == 1; });
  return order;
}

void widenMargins(Tensor *tensor, int axis, int64_t before, int64_t after) {
  Layout &layout = tensor->layout;
  layout.before.resize(tensor->rank());
  layout.after.resize(tensor->rank());
  layout.before[axis] = std::max(layout.before[axis], before);
  layout.after[axis] = std::max(layout.after[axis], after);
}

Exprs storedShapeOf(const Tensor *tensor) {
  const Layout &layout = tensor->layout;
  Exprs shape = tensor->shape;
  for (size_t axis = 0; axis < layout.before.size(); ++axis)
    shape[axis] = add(shape[axis], intConst(layout.before[axis] + layout.after[axis]));
  return shape;
}

Exprs shifted(ExprSpan indices, ExprSpan start) {
  Exprs sums;
  std::ranges::transform(indices, start, std::back_inserter(sums), add);
  return sums;
}

Expr addressOf(const Tensor *tensor, ExprSpan indices) {
  if (tensor->layout.whole != nullptr)
    return addressOf(tensor->layout.whole, shifted(indices, tensor->layout.start));
  Exprs stored = storedShapeOf(tensor);
  Polynomial address;
  for (int axis : orderOf(tensor))
    address = address * Polynomial(stored[axis]) + Polynomial(indices[axis]) +
              (tensor->layout.before.empty() ? 0 : tensor->layout.before[axis]);
  return address.toExpr();
}

Tensor *flatViewOf(Tensor *tensor) {
  static auto *views = new std::unordered_map<Tensor *, Tensor *>;
  Tensor *&view = (*views)[tensor];
  if (view == nullptr) {
    view = newTensor(tensor->type, {product(storedShapeOf(tensor))});
    view->storage = tensor;
    view->isKnown = tensor->isKnown;
  }
  return view;
}

Expr flatten(Expr expr) {
  if (!expr->readsData)
    return expr;
  return transform(expr, [](Expr node) {
    if (node->op != Op::Load || node->tensor->storage != nullptr)
      return node;
    return load(flatViewOf(node->tensor), Exprs{addressOf(node->tensor, indicesOf(node))}, guardOf(node));
  });
}

Nest Nest::of(const Tensor *map) {
  Nest nest{{}, map->indices, map->body, boolConst(true)};
  Substitution units;
  for (int axis : orderOf(map)) {
    if (map->indices[axis]->range.high > 0)
      nest.indices.push_back(map->indices[axis]);
    else
      units[map->indices[axis]] = intConst(0);
  }
  nest.substitute(units);
  return nest;
}

void Nest::substitute(const Substitution &values, Expr path) {
  for (Expr &part : position)
    part = stage::substitute(part, values);
  body = stage::substitute(body, values, path);
  guard = stage::substitute(guard, values);
  if (path != nullptr)
    guard = both(guard, path);
}

void Nest::flatten(const Tensor *result) {
  position = {addressOf(result, position)};
  body = kernels::flatten(body);
}

Expr Nest::split(Expr index, Expr factor) {
  Expr extent = extentOf(index);
  Expr count = floorDiv(extent, factor);
  bool isEven = mul(count, factor) == extent;
  Expr outer = newIndex(isEven ? count : ceilDiv(extent, factor));
  Expr inner = newIndex(factor);
  Expr value = add(mul(outer, factor), inner);
  substitute({{index, value}}, isEven ? nullptr : lessThan(value, extent));
  auto place = std::ranges::find(indices, index);
  *place = inner;
  if (outer->range.high > 0)
    indices.insert(place, outer);
  return inner;
}

void Nest::splitDivisions() {
  while (auto division = findDivision(body, indices))
    split(division->first, division->second);
  if (body->hasLoop)
    body = transform(body, splitReduction);
}

Expr Nest::merge(Expr outer, Expr inner) {
  Expr merged = newIndex(mul(extentOf(outer), extentOf(inner)));
  substitute(unravel(merged, Exprs{outer, inner}));
  std::erase(indices, outer);
  *std::ranges::find(indices, inner) = merged;
  return merged;
}

void Nest::mergeNeighbours(const std::function<bool(Expr, Expr)> &mayMerge) {
  for (size_t place = indices.size(); place-- > 1;) {
    Expr outer = indices[place - 1];
    Expr inner = indices[place];
    if (mayMerge(outer, inner) && isContiguous(body, outer, inner) && isContiguous(guard, outer, inner) &&
        std::ranges::all_of(position, [&](Expr address) { return isContiguousAddress(address, outer, inner); }))
      merge(outer, inner);
  }
}

bool isContiguousAddress(Expr address, Expr outer, Expr inner) {
  Expr outerStride = strideIn(address, outer);
  Expr innerStride = strideIn(address, inner);
  return outerStride != nullptr && innerStride != nullptr && outerStride == mul(innerStride, extentOf(inner));
}

bool isContiguous(Expr expr, Expr outer, Expr inner) {
  bool holds = true;
  walk(expr, [&](Expr node) {
    if (node->op == Op::Index)
      holds = holds && node != outer && node != inner && !dependsOnAny(extentOf(node), Exprs{outer, inner});
    if (!holds || !dependsOnAny(node, Exprs{outer, inner}))
      return false;
    if (node->op != Op::Load)
      return true;
    holds = isContiguousAddress(node->operands[0], outer, inner) && isContiguous(guardOf(node), outer, inner);
    return false;
  });
  return holds;
}

Expr ravel(ExprSpan indices) {
  Expr count = intConst(0);
  for (Expr index : indices)
    count = add(mul(count, extentOf(index)), index);
  return count;
}

Substitution unravel(Expr count, ExprSpan indices) {
  Substitution values;
  for (size_t place = indices.size(); place-- > 0;) {
    values[indices[place]] = place == 0 ? count : mod(count, extentOf(indices[place]));
    count = floorDiv(count, extentOf(indices[place]));
  }
  return values;
}

} // namespace onnxrule::kernels
