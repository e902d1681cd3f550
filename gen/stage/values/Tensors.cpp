#include "gen/stage/values/Tensors.h"

#include "gen/stage/Limits.h"

#include <algorithm>

namespace onnxrule::stage {

namespace {

/// Keeps `list(X)` from filling the memory.
constexpr int64_t mostListedElements = int64_t{1} << 24;

Value finishMap(const Exprs &indices, Expr body) {
  Tensor *map = newMap(indices, body, context().nodeName);
  if (!map->isConstant()) {
    requireGraph("making a tensor");
    emit(Compute{map});
  }
  return tensorValue(map);
}

void flattenNested(Value value, size_t depth, const std::vector<int64_t> &shape, Values &elements) {
  if (depth == shape.size()) {
    elements.push_back(value);
    return;
  }
  if (!hasItems(value) || std::ssize(partsOf(value)) != shape[depth])
    fail("nested lists of different lengths do not make a tensor");
  for (Value item : partsOf(value))
    flattenNested(item, depth + 1, shape, elements);
}

Value fromLists(Value nested, std::optional<DType> type) {
  std::vector<int64_t> shape;
  for (Value level = nested; hasItems(level); level = shape.back() == 0 ? none : partsOf(level)[0])
    shape.push_back(std::ssize(partsOf(level)));
  Values elements;
  flattenNested(nested, 0, shape, elements);
  if (!type) {
    ScalarType joined = elements.empty() ? ScalarType{DType::I64} : scalarTypeOf(elements[0]);
    for (Value element : elements)
      joined = common(joined, scalarTypeOf(element));
    type = storedType(joined);
  }

  Exprs exprs;
  for (Value element : elements)
    exprs.push_back(convert(element, *type));
  if (std::ranges::all_of(exprs, isConst)) {
    size_t width = byteSize(*type);
    std::byte *data = allocateConstant(exprs.size() * width);
    for (size_t position = 0; position < exprs.size(); ++position)
      constToMemory(exprs[position], data + position * width);
    Tensor *constant = newConstant(*type, shape, data);
    constant->origin = context().nodeName;
    return tensorValue(constant);
  }

  Exprs indices;
  Expr flat = intConst(0);
  for (int64_t dim : shape) {
    indices.push_back(newIndex(intConst(dim)));
    flat = add(mul(flat, intConst(dim)), indices.back());
  }
  Expr body = exprs.back();
  for (int64_t position = std::ssize(exprs) - 2; position >= 0; --position)
    body = select(equal(flat, intConst(position)), exprs[position], body);
  return finishMap(indices, body);
}

Exprs broadcastShapes(const std::vector<Exprs> &shapes) {
  Exprs result;
  for (const Exprs &shape : shapes) {
    Exprs joined = shape.size() > result.size() ? shape : result;
    for (size_t back = 1; back <= std::min(shape.size(), result.size()); ++back) {
      Expr left = result[result.size() - back];
      Expr right = shape[shape.size() - back];
      require(either(equal(left, right), either(equal(left, intConst(1)), equal(right, intConst(1)))), [&] {
        return interpolate({text("shapes "), listOf(result), text(" and "), listOf(shape), text(" do not broadcast")});
      });
      joined[joined.size() - back] = abbreviate(broadcastDim(left, right));
    }
    result = std::move(joined);
  }
  return result;
}

Exprs broadcastIndex(ExprSpan index, ExprSpan shape) {
  if (index.size() < shape.size())
    fail("rank " + std::to_string(shape.size()) + " does not broadcast to rank " + std::to_string(index.size()));
  index = index.last(shape.size());
  Exprs result;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Expr position = index[axis];
    bool spansDim = position->op == Op::Index && extentOf(position) == shape[axis];
    result.push_back(spansDim ? position : mul(position, cast(negation(equal(shape[axis], intConst(1))), DType::I64)));
  }
  return result;
}

Exprs indicesFor(const Tensor *tensor, Args indices) {
  if (std::ssize(indices) != tensor->rank())
    fail("a tensor of rank " + std::to_string(tensor->rank()) + " is used as one of rank " +
         std::to_string(indices.size()));
  return indicesFrom(indices);
}

bool isBeingUpdated(Tensor *tensor) { return std::ranges::count(context().updating, tensor) != 0; }

Expr read(Tensor *tensor, const Exprs &indices, Expr guard) {
  if (!isBeingUpdated(tensor))
    return load(tensor, indices, guard);
  Expr var = newVar(tensor->type, "element");
  emit(Read{var, tensor, indices, guard});
  return var;
}

Expr insideAxis(ExprSpan indices, ExprSpan shape, size_t axis) {
  return inBounds(indices.subspan(axis, 1), shape.subspan(axis, 1));
}

/// A constant may be data that folded. Other indices are the rule's own arithmetic on dims, which its `verify`s keep in
/// range.
bool mayBeData(Expr index) { return index->readsData || isConst(index); }

bool needsCheck(Expr index, Expr inside) {
  return !isTrue(inside) && (mayBeData(index) || isFalse(inside) || context().options.checkAllIndices);
}

Value outsideMessage(Expr index, Expr dim) {
  return interpolate({text(mayBeData(index) ? "index " : "the rule's own index "), scalar(index),
                      text(" is outside an axis of size "), scalar(dim)});
}

/// What keeps an access safe where its path does not hold or a check has failed.
Expr guardFor(ExprSpan indices, ExprSpan shape) {
  Expr guard = boolConst(true);
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    Expr inside = insideAxis(indices, shape, axis);
    if (!isTrue(inside))
      guard = both(guard, needsCheck(indices[axis], inside) ? inside : region().path);
  }
  return guard;
}

} // namespace

Binders::Binders(Items extents, const std::function<Expr(Expr)> &adjust) {
  auto bind = [&](Value extent) { return scalar(indices.emplace_back(newIndex(adjust(indexOf(extent))))); };
  for (Value extent : extents) {
    if (!hasItems(extent)) {
      values.push_back(bind(extent));
      continue;
    }
    Values group;
    std::ranges::transform(partsOf(extent), std::back_inserter(group), bind);
    values.push_back(listOf(std::move(group)));
  }
}

Expr withChecks(Region &element, Expr value) {
  for (std::vector<Statement> &statements = element.block.statements; !statements.empty(); statements.pop_back()) {
    const auto &verify = std::get<Verify>(statements.back());
    value = check(verify.condition, value, verify.message);
  }
  return value;
}

/// A tensor that is fused away is never allocated, so nothing else would notice that its size overflows. Dims that come
/// from the inputs' shapes alone are left out: those tensors exist.
void limitShape(const Exprs &shape) {
  if (shape.size() > maxInnerRank)
    reject("a tensor would have rank " + std::to_string(shape.size()) + ", and the limit is " +
           std::to_string(maxRank));
  Expr size = floatConst(1);
  for (Expr dim : shape)
    if (isConst(dim) || (shape.size() > 1 && context().dimsFromData.contains(dim)))
      size = mul(size, cast(maximum(dim, intConst(1)), DType::F64));
  require(atMost(size, floatConst(maxDim)), [&] {
    return interpolate({text("a tensor of shape "), listOf(shape), text(" would have more than 2^47 elements")});
  });
}

Value defineTensor(Items extents, Body element, std::optional<DType> type) {
  requireGraph("making a tensor");
  Binders binders(extents, bindDim);
  limitShape(extentsOf(binders.indices));
  Region inner(Place::Element, boolConst(true));
  Value result = [&] {
    Enter enter(inner);
    try {
      return element(argsOf(binders.values));
    } catch (const RuleError &error) {
      // An element that always fails is no fault where there are no elements.
      if (!error.isFailure || !type || asInt(product(extentsOf(binders.indices))) != 0)
        throw;
      return scalar(zero(*type));
    }
  }();

  // Each tensor of a tuple holds the checks, since the others may go unused.
  const Block checks = inner.block;
  auto finish = [&](Value part, bool isFirst) {
    inner.block = checks;
    Expr body = withChecks(inner, convert(part, type.value_or(storedType(scalarTypeOf(part)))));
    if (isFirst)
      return finishMap(binders.indices, body);
    Exprs own = newIndices(extentsOf(binders.indices));
    Substitution renamed;
    for (size_t axis = 0; axis < own.size(); ++axis)
      renamed[binders.indices[axis]] = own[axis];
    return finishMap(own, substitute(body, renamed));
  };
  if (!isAggregate(result))
    return finish(result, true);
  Values tensors;
  for (Value part : partsOf(result))
    tensors.push_back(finish(part, tensors.empty()));
  return withParts(result, std::move(tensors));
}

Value makeTensor(Items extents, Body element) { return defineTensor(extents, element); }

Value toTensor(Value value, std::optional<DType> type) {
  if (!value.is(Kind::Tensor))
    return fromLists(value, type);
  Tensor *tensor = tensorOf(value);
  if (!type || *type == tensor->type)
    return value;
  return defineTensor(
      {listOf(tensor->shape)}, [&](Args index) { return readElement(tensor, itemsOf(index[0])); }, type);
}

Value mapTensors(Args operands, Body apply) {
  Values sources;
  std::vector<Exprs> shapes;
  for (Value operand : operands) {
    sources.push_back(operand.is(Kind::List) ? toTensor(operand) : operand);
    if (sources.back().is(Kind::Tensor))
      shapes.push_back(tensorOf(sources.back())->shape);
  }
  return defineTensor({listOf(broadcastShapes(shapes))}, [&](Args binders) {
    Exprs index = indicesFrom(itemsOf(binders[0]));
    Values elements = sources;
    for (Value &element : elements) {
      if (!element.is(Kind::Tensor))
        continue;
      Tensor *tensor = tensorOf(element);
      element = readElement(tensor, itemsOf(listOf(broadcastIndex(index, tensor->shape))));
    }
    return apply(argsOf(elements));
  });
}

Expr checkIndices(ExprSpan indices, ExprSpan shape) {
  for (size_t axis = 0; axis < indices.size(); ++axis)
    if (Expr inside = insideAxis(indices, shape, axis); needsCheck(indices[axis], inside))
      require(inside, [&] { return outsideMessage(indices[axis], shape[axis]); });
  return guardFor(indices, shape);
}

Value readElement(Tensor *tensor, Args indexValues) {
  Exprs indices = indicesFor(tensor, indexValues);
  const Exprs &shape = tensor->shape;
  Expr element = nullptr;
  if (region().place == Place::Element) {
    element = read(tensor, indices, guardFor(indices, shape));
    for (size_t axis = 0; axis < indices.size(); ++axis)
      if (Expr inside = insideAxis(indices, shape, axis); needsCheck(indices[axis], inside))
        element = check(either(inside, negation(region().path)), element,
                        forRun(messageOf(outsideMessage(indices[axis], shape[axis]))));
  } else {
    element = read(tensor, indices, checkIndices(indices, shape));
  }
  return scalarOfType(element, {widened(tensor->type)});
}

Value readElementOr(Tensor *tensor, Args indexValues, Thunk fallback) {
  Exprs indices = indicesFor(tensor, indexValues);
  Expr inside = inBounds(indices, tensor->shape);
  return ifElse(
      scalar(inside), {}, [&] { return scalarOfType(read(tensor, indices, inside), {widened(tensor->type)}); },
      fallback);
}

Value update(Items initial, Body body) {
  requireGraph("an update");
  Update statement;
  Values tensors;
  for (Value start : initial) {
    Tensor *source = statement.initial.emplace_back(tensorOf(toTensor(start)));
    tensors.push_back(
        tensorValue(statement.tensors.emplace_back(newTensor(source->type, source->shape, context().nodeName))));
  }
  Region inner(Place::Update, boolConst(true));
  {
    Enter enter(inner);
    Scoped updating(context().updating, statement.tensors);
    body(argsOf(tensors));
  }
  statement.body = std::move(inner.block);
  emit(std::move(statement));
  return tensors.size() == 1 ? tensors[0] : tupleOf(tensors);
}

void store(Value target, Items indexValues, Value value) {
  Tensor *tensor = tensorOf(target);
  if (!isBeingUpdated(tensor))
    reject("only a tensor that is being updated can be written");
  Exprs indices = indicesFor(tensor, argsOf(expand(indexValues)));
  Expr guard = checkIndices(indices, tensor->shape);
  emit(Write{tensor, indices, convert(value, tensor->type), guard});
}

Value builtin::tensor(Args args) {
  expectArguments(args, 1, 2);
  return toTensor(args[0], args.size() == 2 ? std::optional(typeOf(args[1])) : std::nullopt);
}

Value builtin::list(Args args) {
  expectArguments(args, 1, 1);
  if (hasItems(args[0]))
    return listOf(partsOf(args[0]));
  Tensor *tensor = tensorOf(args[0]);
  int64_t size = knownInteger(scalar(tensor->size()), "the number of elements of a tensor that is read as a list");
  if (size > mostListedElements)
    reject("a tensor of more than " + std::to_string(mostListedElements) + " elements cannot be read as a list");
  Values elements;
  Values index(tensor->rank());
  for (int64_t position = 0; position < size; ++position) {
    int64_t rest = position;
    for (int axis = tensor->rank() - 1; axis >= 0; --axis) {
      int64_t dim = knownInteger(scalar(tensor->shape[axis]), "a dim of a tensor that is read as a list");
      index[axis] = integer(rest % dim);
      rest /= dim;
    }
    elements.push_back(settle(readElement(tensor, argsOf(index))));
  }
  return listOf(std::move(elements));
}

Value builtin::map(Args args) {
  expectArguments(args, 2, SIZE_MAX);
  const auto &function = objectOf<Closure>(expect(args[0], Kind::Function));
  return lift({args.data + 1, args.size() - 1},
              [&](Args elements) { return function.entry(function.captures, elements); });
}

Value builtin::broadcast(Args args) {
  std::vector<Exprs> shapes;
  for (Value shape : args) {
    shapes.push_back(indicesFrom(itemsOf(shape)));
    if (region().place == Place::Graph)
      std::ranges::transform(shapes.back(), shapes.back().begin(), bindDim);
  }
  return listOf(broadcastShapes(shapes));
}

Value builtin::broadcast_index(Args args) {
  expectArguments(args, 2, 2);
  return listOf(broadcastIndex(indicesFrom(itemsOf(args[0])), indicesFrom(itemsOf(args[1]))));
}

Value builtin::argsort(Args args) {
  expectArguments(args, 4, 4);
  requireGraph("sorting");
  Binders binders({args[0], args[1], args[1]}, bindDim);
  Sort sort{.rows = binders.indices, .left = exprOf(binders.values[1]), .right = exprOf(binders.values[2])};
  sort.rows.resize(sort.rows.size() - 2);
  Exprs shape = extentsOf(sort.rows);
  shape.push_back(bindDim(indexOf(args[2])));
  require(atMost(shape.back(), extentOf(sort.left)), [&] {
    return interpolate({text("there are no first "), args[2], text(" of "), args[1], text(" positions")});
  });

  Region inner(Place::Element, boolConst(true));
  {
    Enter enter(inner);
    sort.before = withChecks(inner, conditionOf(call(args[3], {spread(listOf(binders.values))})));
  }
  Tensor *result = sort.result = newTensor(DType::I64, shape, context().nodeName);
  emit(std::move(sort));
  return tensorValue(result);
}

} // namespace onnxrule::stage
