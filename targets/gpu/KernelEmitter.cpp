#include "targets/gpu/KernelEmitter.h"

#include "gen/stage/Polynomial.h"
#include "targets/kernels/Nest.h"
#include "targets/kernels/Uses.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>

#include <cmath>

namespace onnxrule::gpu {

using namespace stage;
using emit::storageType;
using emit::Values;
using mlir::Value;
namespace arith = mlir::arith;

namespace {

/// Tell a quad, and the address of the status, from other values that are cached for an expression.
constexpr uintptr_t quadTag = 33, statusTag = 34, messagesTag = 35;

/// GPUs compute `x - y * trunc(x / y)`, which is not exact. Subtracting y times powers of two is.
Expr exactRemainder(Expr x, Expr y) {
  DType type = x->type;
  Expr size = unary(Op::Abs, x);
  Expr unit = unary(Op::Abs, y);
  Expr isDefined = both(lessThan(size, floatConst(HUGE_VAL, type)), lessThan(zero(type), unit));
  Expr part = newVar(type, "part");
  Expr rest = newVar(type, "rest");
  Expr largest = makeLoop({.condition = both(isDefined, atMost(add(part, part), size)),
                           .carried = {part},
                           .initial = {unit},
                           .next = {add(part, part)}})[0];
  Expr result =
      makeLoop({.condition = both(isDefined, atMost(unit, rest)),
                .carried = {rest, part},
                .initial = {size, largest},
                .next = {select(atMost(part, rest), sub(rest, part), rest), mul(part, floatConst(0.5, type))}})[0];
  DType bits = type == DType::F32 ? DType::I32 : DType::I64;
  Expr withSign = select(lessThan(bitcast(x, bits), zero(bits)), unary(Op::Neg, result), result);
  return select(isDefined, withSign, floatConst(NAN, type));
}

} // namespace

bool isMultiple(Expr value, int64_t factor) {
  Polynomial polynomial(value);
  return llvm::all_of(polynomial.getTerms(), [&](const auto &term) { return term.coefficient % factor == 0; });
}

Point Point::operator&(const Point &other) const {
  Point joined{values, both(isInside, other.isInside)};
  joined.values.insert(other.values.begin(), other.values.end());
  return joined;
}

KernelEmitter::KernelEmitter(Kernels &kernels, Kernel &kernel, std::unique_ptr<Primitives> primitives)
    : NarrowEmitter(kernel.module->getLoc(), primitives->getBody()), kernels(kernels), kernel(kernel),
      primitives(std::move(primitives)), thread(newIndex(intConst(kernel.workgroup.size), "thread")),
      firstMessage(std::ssize(kernels.messages)) {
  bind(thread, widen(this->primitives->threadNumber(builder)));
}

Launch KernelEmitter::build(Kernels &kernels, Workgroup workgroup, std::string schedule,
                            llvm::function_ref<void(KernelEmitter &)> emitBody) {
  Kernel kernel{kernels.newModule(), workgroup};
  kernel.needs = {.groupSize = workgroup.size,
                  .subgroupSize = workgroup.shuffles ? kernels.getDevice().subgroupSize : 1};
  Launch launch;
  withScratch([&] {
    KernelEmitter emitter(kernels, kernel, kernels.getBackend().beginKernel(*kernel.module, workgroup));
    emitBody(emitter);
    emitter.primitives->finish();
    launch = std::move(emitter.launch);
    launch.extents = emitter.limited;

    Exprs kept = launch.extents;
    kept.push_back(launch.groups);
    for (const auto &argument : launch.arguments)
      if (const auto *scalar = std::get_if<Expr>(&argument))
        kept.push_back(*scalar);
    return kept;
  });

  for (const auto &argument : launch.arguments)
    if (auto *const *tensor = std::get_if<Tensor *>(&argument); tensor && !llvm::is_contained(launch.writes, *tensor))
      launch.reads.push_back(*tensor);
  kernel.argumentCount = std::ssize(launch.arguments);
  kernel.writeCount = std::ssize(launch.writes);
  kernel.readCount = std::ssize(launch.reads);
  launch.schedule = std::move(schedule);
  launch.kernel = kernels.add(std::move(kernel));
  return launch;
}

Exprs KernelEmitter::splitGroups(ExprSpan extents) {
  launch.groups = product(extents);
  limited.push_back(launch.groups);
  Value first = arith::TruncIOp::create(builder, builder.getI32Type(), primitives->parameter(builder, 0));
  Value number = arith::AddIOp::create(builder, first, primitives->groupNumber(builder));
  Exprs coordinates = newIndices(extents);
  Substitution values = kernels::unravel(nameValue(DType::I64, widen(number), {0, maxExtent}), coordinates);
  for (Expr &coordinate : coordinates)
    coordinate = coordinate->range.high == 0 ? intConst(0) : asIndex(values[coordinate], extentOf(coordinate));
  return coordinates;
}

Point KernelEmitter::pointAt(ExprSpan indices, Expr number) {
  Expr count = product(extentsOf(indices));
  Expr step = clampedIndex(number, count);
  return {kernels::unravel(step, indices), lessThan(number, count)};
}

std::vector<Point> KernelEmitter::pointsAt(ExprSpan indices, Expr number, int64_t width) {
  std::vector<Point> points;
  if (width == 1 || indices.empty() || !isMultiple(extentOf(indices.back()), width)) {
    for (int64_t place = 0; place < width; ++place)
      points.push_back(pointAt(indices, add(mul(number, intConst(width)), intConst(place))));
    return points;
  }
  // The points differ only in their last index, and that shows in their addresses.
  Exprs runs(indices.begin(), indices.end());
  runs.back() = newIndex(floorDiv(extentOf(indices.back()), intConst(width)));
  points.assign(width, pointAt(runs, number));
  for (auto [place, point] : llvm::enumerate(points))
    point.values[indices.back()] =
        add(mul(point.values.at(runs.back()), intConst(width)), intConst(static_cast<int64_t>(place)));
  return points;
}

Exprs KernelEmitter::fold(ExprSpan indices, ExprSpan initial, Update update) {
  auto nameAll = [&](mlir::ValueRange values) {
    Exprs names;
    for (auto [like, value] : llvm::zip_equal(initial, values))
      names.push_back(nameValue(like->type, value));
    return names;
  };
  return nameAll(
      loops(indices, emitAll(initial), [&](mlir::ValueRange carried) { return emitAll(update(nameAll(carried))); }));
}

Value KernelEmitter::nextArgument(decltype(Launch::arguments)::value_type argument) {
  auto position = static_cast<int>(launch.arguments.size());
  launch.arguments.push_back(argument);
  if (position < runtime::inlineArguments)
    return primitives->parameter(builder, position + 1);
  Value others = primitives->parameter(builder, runtime::parameterWords - 1);
  Value offset = narrow(intConst((position - runtime::inlineArguments) * static_cast<int64_t>(sizeof(int64_t))));
  return primitives->load(builder, builder.getI64Type(), others, offset);
}

// An argument is the low bits of its word.
Value KernelEmitter::resolve(Expr var) {
  if (var->op == Op::Index && var->range.high == 0)
    return emit(intConst(0));
  if (var->type == DType::Bool)
    return arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, nextArgument(var), emit(intConst(0)));
  mlir::Type type = storageType(builder, var->type);
  Value bits = nextArgument(var);
  if (type.getIntOrFloatBitWidth() < 64)
    bits = arith::TruncIOp::create(builder, builder.getIntegerType(type.getIntOrFloatBitWidth()), bits);
  return builder.createOrFold<arith::BitcastOp>(type, bits);
}

Value KernelEmitter::addressOf(Tensor *tensor) {
  // Keyed by a constant, so that it is loaded once, on entry.
  return memoize(boolConst(true), std::bit_cast<uintptr_t>(tensor), [&] { return nextArgument(tensor); });
}

Value KernelEmitter::offsetOf(Tensor *tensor, Expr address) {
  return narrow(mul(address, intConst(byteSize(tensor->type))));
}

// A tensor's first elements are readable even if it has none, so a guard needs no branch.
Value KernelEmitter::loadStored(Tensor *tensor, Expr address, Expr guard, int64_t width) {
  Value offset = offsetOf(tensor, address);
  if (!isTrue(guard)) {
    Values choices = {emit(guard), narrow(intConst(0))};
    offset = arith::SelectOp::create(builder, choices[0], offset, choices[1]);
  }
  return primitives->load(builder, storageType(builder, tensor->type, width), addressOf(tensor), offset);
}

Value KernelEmitter::fromStored(Value stored, DType type, Expr guard) {
  if (type == DType::Bool)
    stored = arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, stored, emit(zero(DType::U8)));
  if (isTrue(guard))
    return stored;
  Values choices = emitAll(Exprs{guard, zero(type)});
  return arith::SelectOp::create(builder, choices[0], stored, choices[1]);
}

Value KernelEmitter::toStored(ExprSpan values) {
  Values stored;
  for (Expr value : values)
    stored.push_back(emit(value->type == DType::Bool ? cast(value, DType::U8) : value));
  if (values.size() == 1)
    return stored[0];
  return mlir::vector::FromElementsOp::create(builder, storageType(builder, values[0]->type, std::ssize(values)),
                                              stored);
}

Value KernelEmitter::load(Tensor *tensor, Expr address, Expr guard) {
  return fromStored(loadStored(tensor, address, guard, 1), tensor->type, guard);
}

void KernelEmitter::joinLoads(ExprSpan exprs) {
  llvm::DenseSet<Expr> loads;
  for (Expr expr : exprs)
    loads.insert_range(kernels::loadsIn(expr));
  for (Expr first : loads) {
    if (first->tensor->storage == nullptr || !isMultiple(first->operands[0], quad))
      continue;
    auto neighbours = llvm::map_to_vector(llvm::seq(quad), [&](int64_t place) {
      return stage::load(first->tensor, Exprs{add(first->operands[0], intConst(place))}, guardOf(first));
    });
    if (llvm::all_of(neighbours, [&](Expr each) { return loads.contains(each); }) && neighbours[1] != first)
      for (int64_t place = 0; place < quad; ++place)
        quads[neighbours[place]] = {first, place};
  }
}

Value KernelEmitter::emitNew(Expr expr) {
  if (auto found = quads.find(expr); found != quads.end()) {
    auto [first, place] = found->second;
    Value whole = memoize(
        first, quadTag, [&] { return loadStored(kernels::sourceOf(first), first->operands[0], guardOf(first), quad); });
    return fromStored(mlir::vector::ExtractOp::create(builder, whole, place), expr->type, guardOf(expr));
  }
  if (isFloat(expr->type) && expr->op == Op::Rem)
    return emit(exactRemainder(expr->operands[0], expr->operands[1]));
  // A driver is told to fuse nothing by itself, since that would also let it reassociate.
  if (isFloat(expr->type) && expr->op == Op::Add) {
    for (int side : {1, 0}) {
      if (Expr part = expr->operands[side]; part->op == Op::Mul) {
        Values operands = emitAll(Exprs{part->operands[0], part->operands[1], expr->operands[1 - side]});
        return mlir::math::FmaOp::create(builder, operands[0], operands[1], operands[2]);
      }
    }
  }
  return NarrowEmitter::emitNew(expr);
}

void KernelEmitter::write(Tensor *tensor, Expr address, ExprSpan values, Expr guard) {
  if (!llvm::is_contained(launch.writes, tensor))
    launch.writes.push_back(tensor);
  when(guard, [&] {
    Values parts = {toStored(values), addressOf(tensor), offsetOf(tensor, address)};
    primitives->store(builder, parts[0], parts[1], parts[2]);
  });
}

void KernelEmitter::store(Tensor *tensor, Expr address, Expr value, Expr guard) {
  write(tensor, address, {&value, 1}, guard);
}

void KernelEmitter::storeAll(Tensor *tensor, llvm::ArrayRef<Element> elements) {
  auto values = llvm::map_to_vector(elements, [](const Element &element) { return element.value; });
  joinLoads(values);
  // Outside the guards, the elements share what they have in common.
  emitAll(values);
  for (size_t start = 0, width = 0; start < elements.size(); start += width) {
    const Element &first = elements[start];
    bool isQuad = start + quad <= elements.size() && isMultiple(first.address, quad) &&
                  llvm::all_of(llvm::seq(quad), [&](int64_t place) {
                    const Element &next = elements[start + place];
                    return next.guard == first.guard && next.address == add(first.address, intConst(place));
                  });
    width = isQuad ? quad : 1;
    write(tensor, first.address, ExprSpan(values).subspan(start, width), first.guard);
  }
}

Shared KernelEmitter::addShared(DType type, int64_t size) {
  kernel.needs.sharedBytes += size * byteSize(type);
  return {primitives->addShared(storageType(builder, type), size), type};
}

Exprs KernelEmitter::readShared(Shared array, Expr index, int64_t width) {
  Value whole = primitives->loadShared(builder, array.number, storageType(builder, array.type, width), narrow(index));
  Exprs values;
  for (int64_t place = 0; place < width; ++place) {
    Value stored = width == 1 ? whole : mlir::vector::ExtractOp::create(builder, whole, place);
    values.push_back(nameValue(array.type, fromStored(stored, array.type, boolConst(true))));
  }
  return values;
}

void KernelEmitter::writeShared(Shared array, Expr index, ExprSpan values) {
  Value stored = toStored(values);
  primitives->storeShared(builder, array.number, stored, narrow(index));
}

Expr KernelEmitter::reduceAcrossThreads(Op op, Expr value, int64_t count) {
  for (int mask = 1; mask < count; mask *= 2)
    value = binary(op, value, nameValue(value->type, primitives->shuffleXor(builder, emit(value), mask)));
  return value;
}

Exprs KernelEmitter::multiplyMatrices(SharedMatrix left, SharedMatrix right, ExprSpan sums) {
  auto locate = [&](SharedMatrix matrix) { return Matrix{matrix.array.number, narrow(matrix.start), matrix.pitch}; };
  Matrix factors[] = {locate(left), locate(right)};
  Value whole = primitives->multiplyMatrices(builder, factors[0], factors[1], toStored(sums));
  Exprs totals;
  for (int64_t place = 0; place < matrixShare; ++place)
    totals.push_back(nameValue(DType::F32, mlir::vector::ExtractOp::create(builder, whole, place)));
  return totals;
}

Value KernelEmitter::callHost(Expr /*call*/) { throw std::logic_error("a kernel on the device calls the host"); }

// A message names its node. Counting from an argument lets the kernels of like nodes be one.
Value KernelEmitter::numberMessage(std::string_view text) {
  std::span own = std::span(kernels.messages).subspan(firstMessage);
  int64_t position = llvm::find(own, text) - own.begin();
  if (position == std::ssize(own))
    kernels.messages.emplace_back(text);
  Value first = memoize(boolConst(true), messagesTag, [&]() -> Value {
    return arith::TruncIOp::create(builder, builder.getI32Type(), nextArgument(intConst(firstMessage)));
  });
  return arith::AddIOp::create(builder, first, narrow(intConst(position + 1)));
}

void KernelEmitter::require(Expr condition, std::string_view text, ExprSpan arguments) {
  when(negation(condition), [&] {
    Value status = memoize(boolConst(true), statusTag, [&] { return nextArgument(Launch::Status()); });
    Value check = numberMessage(text);
    when(equal(nameValue(DType::I32, primitives->claim(builder, status, check)), zero(DType::I32)), [&] {
      auto offset = static_cast<int64_t>(offsetof(runtime::DeviceStatus, arguments));
      for (Expr argument : arguments) {
        Value word = emit(argument);
        primitives->store(builder, word, status, narrow(intConst(offset)));
        offset += sizeof(int64_t);
      }
    });
  });
}

} // namespace onnxrule::gpu
