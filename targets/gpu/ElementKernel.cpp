// The schedules in which threads do not cooperate: maps, windows and updates.
#include "targets/gpu/Schedules.h"
#include "targets/gpu/Updates.h"

namespace onnxrule::gpu {

using namespace stage;
using kernels::estimateCount;
using kernels::Nest;

namespace {

constexpr int64_t groupSize = 128;
/// Unrolling a longer body would crowd the registers, and save little.
constexpr int64_t maxUnrolledWork = 256;
constexpr int64_t maxUnrolledTaps = 7;

/// The number of this thread among the `count` that the launch has at least.
Expr spreadOver(KernelEmitter &kernel, Expr count) {
  return add(mul(kernel.splitGroups(Exprs{ceilDiv(count, groupSize)})[0], intConst(groupSize)), kernel.getThread());
}

/// Runs the reductions of all points in one loop, so that they share their loads. Gives each point's element.
Exprs reduceTogether(KernelEmitter &kernel, Expr body, const kernels::SoleReduction &sum,
                     llvm::ArrayRef<Point> points) {
  Exprs steps = sum.indices;
  int64_t taps = asInt(extentOf(steps.back())).value_or(maxDim);
  Exprs terms = {sum.term};
  if (taps <= maxUnrolledTaps) {
    terms.clear();
    for (int64_t tap = 0; tap < taps; ++tap)
      terms.push_back(substitute(sum.term, {{steps.back(), intConst(tap)}}));
    steps.pop_back();
  }
  Exprs initial;
  for (const Point &point : points)
    initial.push_back(point(sum.initial));
  kernel.joinLoads(initial);
  Exprs totals = kernel.fold(steps, initial, [&](ExprSpan carried) {
    Exprs next(carried.begin(), carried.end());
    for (auto [point, total] : llvm::zip_equal(points, next))
      for (Expr term : terms)
        total = binary(sum.op, total, point(term));
    kernel.joinLoads(next);
    return next;
  });
  for (auto [point, total] : llvm::zip_equal(points, totals))
    total = point(kernels::replace(body, sum.result, total));
  return totals;
}

/// How many neighbours along the last index but one a thread takes, if their windows overlap.
int64_t windowRunOf(const Nest &nest, const kernels::SoleReduction &sum, const Description &device) {
  if (nest.indices.size() < 2 || asInt(extentOf(sum.indices.back())).value_or(maxDim) > maxUnrolledTaps ||
      workOf(nest.body) - workOf(sum.result) > maxUnrolledWork / quad)
    return 1;
  int64_t length = kernels::estimate(extentOf(nest.indices.end()[-2]));
  for (int64_t run : {4, 2})
    if (length >= run && estimateCount(nest.indices) >= device.busyThreads * quad * run)
      return run;
  return 1;
}

} // namespace

Launch emitElements(Kernels &kernels, Tensor *map, const Nest &nest, bool isPlain) {
  std::optional<kernels::SoleReduction> sum = kernels::asSoleReduction(nest.body, nest.indices);
  bool takesQuads = !isPlain && !nest.indices.empty() && isMultiple(extentOf(nest.indices.back()), quad) &&
                    (sum || (!nest.body->hasLoop && workOf(nest.body) <= maxUnrolledWork));
  int64_t width = takesQuads ? quad : 1;
  int64_t run = takesQuads && sum ? windowRunOf(nest, *sum, kernels.getDevice()) : 1;

  Exprs grid = nest.indices;
  Expr along = run > 1 ? grid.end()[-2] : nullptr;
  if (along != nullptr)
    grid.end()[-2] = newIndex(ceilDiv(extentOf(along), run));
  std::string schedule = "map " + std::to_string(run) + "x" + std::to_string(width);
  return KernelEmitter::build(kernels, {groupSize}, schedule, [&](KernelEmitter &kernel) {
    Expr number = spreadOver(kernel, floorDiv(product(extentsOf(grid)), intConst(width)));
    std::vector<Point> points = kernel.pointsAt(grid, number, width);
    if (along != nullptr) {
      std::vector<Point> first = std::exchange(points, {});
      // The last run starts early, so that all its windows lie side by side. Its first elements are another's to store.
      Expr start = mul(first[0].values.at(grid.end()[-2]), intConst(run));
      bool canShift = asInt(extentOf(along)).has_value();
      Expr shifted = canShift ? kernel.clampedIndex(start, sub(extentOf(along), intConst(run - 1))) : start;
      for (int64_t step = 0; step < run; ++step) {
        Expr place = add(shifted, intConst(step));
        Point neighbour = kernel.pointAt({&along, 1}, place);
        neighbour.isInside = both(neighbour.isInside, atMost(start, place));
        for (const Point &point : first)
          points.push_back(point & neighbour);
      }
    }
    // A thread that does nothing else need not compute an element past the end.
    kernel.when(points.size() == 1 ? points[0].isInside : boolConst(true), [&] {
      Exprs values;
      if (sum && takesQuads)
        values = reduceTogether(kernel, nest.body, *sum, points);
      std::vector<KernelEmitter::Element> elements;
      for (auto [place, point] : llvm::enumerate(points))
        elements.push_back({point(nest.position[0]), values.empty() ? point(nest.body) : values[place],
                            points.size() == 1 ? boolConst(true) : point.isInside});
      kernel.storeAll(map, elements);
    });
  });
}

Launch emitUpdate(Kernels &kernels, const Update &update) {
  UpdateNest nest = nestOf(update);
  return KernelEmitter::build(kernels, {groupSize}, "update", [&](KernelEmitter &kernel) {
    Point point = kernel.pointAt(nest.grid, spreadOver(kernel, product(extentsOf(nest.grid))));
    kernel.when(point.isInside, [&] {
      for (Expr index : nest.grid)
        kernel.bind(index, kernel.emit(point.values.at(index)));
      kernel.emitBlock(nestInLoops(nest.serial, /*isParallel=*/false, *nest.body));
    });
  });
}

} // namespace onnxrule::gpu
