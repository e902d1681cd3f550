// A stable merge sort, one launch for each doubling of the runs. Each run keeps only the positions that can be among
// the first k, so finding the best few of n takes work in proportion to n.
#include "targets/gpu/Kernels.h"
#include "targets/gpu/Updates.h"
#include "targets/kernels/Structure.h"

namespace onnxrule::gpu {

using namespace stage;

namespace {

class MergeSort {
public:
  explicit MergeSort(const Sort &sort) : sort(sort), count(extentOf(sort.left)), wanted(sort.result->shape.back()) {
    order = newTensor(DType::I32, extentsOf(sort.rows), sort.result->origin);
    order->shape.insert(order->shape.end(), {runs, kept});
  }

  void appendTo(Block &block) {
    Expr run = newIndex(count);
    Tensor *singles = compute(block, cast(run, DType::I32), run, newIndex(one));
    Loop loop{
        .condition = lessThan(one, runs), .carried = {width, runs, kept, order}, .initial = {one, count, one, singles}};
    Expr pair = newIndex(floorDiv(add(runs, one), intConst(2)));
    Expr place = newIndex(minimum(add(width, width), wanted));
    Tensor *merged = compute(loop.body, cast(mergedAt(pair, place), DType::I32), pair, place);
    loop.body.yields = {add(width, width), extentOf(pair), extentOf(place), merged};
    block.statements.emplace_back(std::move(loop));

    Tensor *result = sort.result;
    result->indices = newIndices(result->shape);
    Exprs first = result->indices;
    first.insert(first.end() - 1, intConst(0));
    result->body = cast(load(order, first), DType::I64);
    block.statements.emplace_back(Compute{result});
  }

private:
  Tensor *compute(Block &block, Expr value, Expr run, Expr place) const {
    Exprs indices = sort.rows;
    indices.insert(indices.end(), {run, place});
    Tensor *map = kernels::materialize(value, indices, sort.result->origin).first;
    if (map->isMap())
      block.statements.emplace_back(Compute{map});
    return map;
  }

  /// Says that a value is small and not negative, which keeps its arithmetic in 32 bits.
  static Expr small(Expr value) { return minimum(maximum(value, intConst(0)), intConst(maxExtent - 1)); }

  [[nodiscard]] Expr lengthOf(Expr run) const { return small(minimum(sub(count, mul(run, width)), kept)); }

  /// A place outside the run gives some valid position.
  [[nodiscard]] Expr itemOf(Expr run, Expr place) const {
    Exprs indices = sort.rows;
    indices.insert(indices.end(), {minimum(run, sub(runs, one)), small(minimum(place, sub(kept, one)))});
    return small(cast(load(order, indices), DType::I64));
  }

  [[nodiscard]] Expr isBefore(Expr a, Expr b) const {
    return substitute(sort.before, {{sort.left, a}, {sort.right, b}});
  }

  /// Searches for how many of the items ahead of `place` come from the first run of the pair.
  [[nodiscard]] Expr mergedAt(Expr pair, Expr place) const {
    Expr first = add(pair, pair);
    Expr second = add(first, one);
    Expr firstLength = lengthOf(first);
    Expr secondLength = lengthOf(second);
    place = small(minimum(place, sub(add(firstLength, secondLength), one)));
    Expr low = newVar(DType::I64, "low", true, {0, maxExtent - 1});
    Expr high = newVar(DType::I64, "high", true, {0, maxExtent - 1});
    Expr middle = floorDiv(add(low, high), intConst(2));
    Expr takesFewer = isBefore(itemOf(second, sub(sub(place, middle), one)), itemOf(first, middle));
    Expr taken =
        small(makeLoop({.condition = lessThan(low, high),
                        .carried = {low, high},
                        .initial = {small(sub(place, secondLength)), minimum(place, firstLength)},
                        .next = {select(takesFewer, low, add(middle, one)), select(takesFewer, middle, high)}})[0]);
    Expr left = itemOf(first, taken);
    Expr right = itemOf(second, sub(place, taken));
    Expr takesRight =
        either(atMost(firstLength, taken), both(lessThan(sub(place, taken), secondLength), isBefore(right, left)));
    return select(takesRight, right, left);
  }

  const Sort &sort;
  Expr count, wanted;
  Expr one = intConst(1);
  /// Each of the runs has sorted `width` positions, and holds the first `kept` of them.
  Expr width = newVar(DType::I64, "width", false, {1, maxDim});
  Expr runs = newDim("runs"), kept = newDim("kept");
  Tensor *order;
};

} // namespace

void parallelizeSorts(Program &program) {
  expandStatements(program, [](Statement &statement, Block &block) {
    const auto *sort = std::get_if<Sort>(&statement);
    if (sort == nullptr || needsHost(sort->before))
      return false;
    MergeSort(*sort).appendTo(block);
    return true;
  });
}

} // namespace onnxrule::gpu
