// A serial sort of each row. A heap of the best k positions so far takes n log k steps and no memory but the result.
#include "targets/kernels/Passes.h"
#include "targets/kernels/Uses.h"

#include <ranges>

namespace onnxrule::kernels {

using namespace stage;

namespace {

class HeapSort {
public:
  explicit HeapSort(const Sort &sort) : sort(sort), count(extentOf(sort.left)), kept(sort.result->shape.back()) {}

  Update build() {
    Block row;
    repeat(row, kept, [&](Block &body, Expr slot) { write(body, slot, slot); });
    Expr parents = floorDiv(kept, intConst(2));
    repeat(row, parents, [&](Block &body, Expr step) {
      Expr slot = sub(sub(parents, one), step);
      siftDown(body, slot, read(body, slot), kept);
    });
    repeat(row, select(equal(kept, intConst(0)), intConst(0), sub(count, kept)), [&](Block &body, Expr step) {
      Expr item = add(kept, step);
      Branch enters{.condition = isBefore(item, read(body, intConst(0)))};
      siftDown(enters.then, intConst(0), item, kept);
      body.statements.emplace_back(std::move(enters));
    });
    repeat(row, sub(kept, one), [&](Block &body, Expr step) {
      Expr last = sub(sub(kept, one), step);
      Expr item = read(body, last);
      write(body, last, read(body, intConst(0)));
      siftDown(body, intConst(0), item, last);
    });

    for (Expr index : std::views::reverse(sort.rows))
      row = Block{{Loop{.index = index, .isParallel = true, .body = std::move(row)}}};
    return {.tensors = {sort.result}, .body = std::move(row)};
  }

private:
  static void repeat(Block &block, Expr times, const std::function<void(Block &, Expr)> &fill) {
    Loop loop{.index = newIndex(times)};
    fill(loop.body, loop.index);
    block.statements.emplace_back(std::move(loop));
  }

  [[nodiscard]] Exprs placeOf(Expr slot) const {
    Exprs place = sort.rows;
    place.push_back(slot);
    return place;
  }

  Expr read(Block &block, Expr slot) const {
    Expr item = newVar(DType::I64, "item", true, {0, maxDim});
    block.statements.emplace_back(Read{item, sort.result, placeOf(slot), boolConst(true)});
    return item;
  }

  void write(Block &block, Expr slot, Expr item) const {
    block.statements.emplace_back(Write{sort.result, placeOf(slot), item, boolConst(true)});
  }

  [[nodiscard]] Expr isBefore(Expr a, Expr b) const {
    return substitute(sort.before, {{sort.left, a}, {sort.right, b}});
  }

  [[nodiscard]] Expr isAfter(Expr a, Expr b) const {
    return either(isBefore(b, a), both(negation(isBefore(a, b)), lessThan(b, a)));
  }

  /// Puts `item` at or below `start` in a heap of `size` slots, whose root is the last in order. Most items belong near
  /// the leaves, so the hole goes all the way down, at one comparison for each level, and then back up.
  void siftDown(Block &block, Expr start, Expr item, Expr size) const {
    Expr leaf = newVar(DType::I64, "leaf", true, {0, maxDim});
    Expr leftSlot = add(add(leaf, leaf), one);
    Loop down{.condition = lessThan(leftSlot, size), .carried = {leaf}, .initial = {start}};
    Expr rightSlot = minimum(add(leftSlot, one), sub(size, one));
    Expr left = read(down.body, leftSlot);
    Expr right = read(down.body, rightSlot);
    Expr takesRight = isAfter(right, left);
    write(down.body, leaf, select(takesRight, right, left));
    down.body.yields = {select(takesRight, rightSlot, leftSlot)};
    block.statements.emplace_back(std::move(down));

    Expr hole = newVar(DType::I64, "hole", true, {0, maxDim});
    Expr rises = newVar(DType::Bool, "rises");
    Loop up{
        .condition = both(rises, lessThan(start, hole)), .carried = {hole, rises}, .initial = {leaf, boolConst(true)}};
    Expr parentSlot = binary(Op::Shr, sub(hole, one), one);
    Expr parent = read(up.body, parentSlot);
    Expr passes = isAfter(item, parent);
    write(up.body, hole, parent);
    up.body.yields = {select(passes, parentSlot, hole), passes};
    block.statements.emplace_back(std::move(up));
    write(block, hole, item);
  }

  const Sort &sort;
  Expr count, kept;
  Expr one = intConst(1);
};

} // namespace

void expandSorts(Program &program) {
  forEachStatement(program.body, [](Statement &statement) {
    if (const auto *sort = std::get_if<Sort>(&statement))
      statement = HeapSort(*sort).build();
  });
}

} // namespace onnxrule::kernels
