#include "targets/gpu/Updates.h"

#include "gen/stage/Polynomial.h"
#include "targets/gpu/Schedules.h"
#include "targets/kernels/Uses.h"

namespace onnxrule::gpu {

using namespace stage;
using kernels::estimateCount;

namespace {

/// One thread does this many steps sooner than the launches that would share them.
constexpr int64_t maxSerialSteps = 64;
/// So many rows keep a device busy with a thread for each.
constexpr int64_t manyRows = 4096;
/// A scan's totals are kept for blocks of this many steps.
constexpr int64_t scanBlock = 16;

struct Access {
  Tensor *tensor;
  Exprs indices;
  bool operator==(const Access &) const = default;
};

std::vector<Access> accessesIn(const Block &block) {
  std::vector<Access> accesses;
  forEachStatement(const_cast<Block &>(block), [&](Statement &statement) {
    if (const auto *read = std::get_if<Read>(&statement))
      accesses.push_back({read->tensor, read->indices});
    else if (const auto *write = std::get_if<Write>(&statement))
      accesses.push_back({write->tensor, write->indices});
  });
  return accesses;
}

/// Whether each tensor has an axis along which every access is at `index`.
bool staysInOwnSlice(const std::vector<Access> &accesses, Expr index) {
  return llvm::all_of(accesses, [&](const Access &first) {
    return llvm::any_of(llvm::seq(first.indices.size()), [&](size_t axis) {
      return llvm::all_of(
          accesses, [&](const Access &each) { return each.tensor != first.tensor || each.indices[axis] == index; });
    });
  });
}

const Loop *soleLoopOf(const Block &block) {
  const Loop *loop = block.statements.size() == 1 ? std::get_if<Loop>(&block.statements.front()) : nullptr;
  return loop != nullptr && loop->condition == nullptr && kernels::isLaunchSize(extentOf(loop->index)) ? loop : nullptr;
}

bool isShort(ExprSpan indices) { return asInt(product(extentsOf(indices))).value_or(maxDim) <= maxSerialSteps; }

Exprs joined(Exprs indices, Expr last) {
  indices.push_back(last);
  return indices;
}

/// Moves the checks that stand between two loops into maps ahead of the update, so that the loops form one nest.
void separateChecks(Block &body, Exprs enclosing, Block &ahead, const std::string &origin) {
  std::vector<Statement> &statements = body.statements;
  auto isCheck = [](const Statement &each) { return std::holds_alternative<Verify>(each); };
  Loop *loop = statements.empty() ? nullptr : std::get_if<Loop>(&statements.back());
  if (loop == nullptr || loop->condition != nullptr || !loop->carried.empty() ||
      !kernels::isLaunchSize(extentOf(loop->index)) || !llvm::all_of(llvm::drop_end(statements), isCheck))
    return;
  Expr checked = boolConst(true);
  for (const Statement &statement : llvm::drop_end(statements))
    checked = check(std::get<Verify>(statement).condition, checked, std::get<Verify>(statement).message);
  if (checked->hasCheck)
    computeInto(ahead, checked, enclosing, origin);
  separateChecks(loop->body, joined(enclosing, loop->index), ahead, origin);
  std::erase_if(statements, isCheck);
}

/// Appends maps that scan `term` along its one index, for each of `rows`. Gives the total of the steps ahead of that
/// index. The totals of blocks are doubled up in a loop, and each element adds the few steps of its own block.
Expr totalAhead(Block &block, const Reduction &scan, const Exprs &rows, const std::string &origin) {
  Expr step = scan.indices[0];
  Expr size = intConst(scanBlock);
  Expr neutral = neutralOf(scan);
  auto totalWithin = [&](Expr number, Expr end) {
    Expr place = newIndex(size);
    Expr at = add(mul(number, size), place);
    Expr term = substitute(scan.term, {{step, minimum(at, sub(extentOf(step), intConst(1)))}});
    return makeReduction({scan.op, {place}, neutral, select(lessThan(at, end), term, neutral)});
  };
  Expr number = newIndex(ceilDiv(extentOf(step), scanBlock));
  Exprs indices = joined(rows, number);
  Tensor *first = kernels::materialize(totalWithin(number, extentOf(step)), indices, origin).first;
  if (first->isMap())
    block.statements.emplace_back(Compute{first});

  Tensor *totals = newTensor(first->type, first->shape, origin);
  auto totalBefore = [&](Expr at, Expr distance) {
    Expr earlier = load(totals, joined(rows, maximum(sub(at, distance), intConst(0))));
    return select(atMost(distance, at), earlier, neutral);
  };
  Expr reach = newVar(DType::I64, "reach", false, {1, maxDim});
  Loop doubling{
      .condition = lessThan(reach, extentOf(number)), .carried = {reach, totals}, .initial = {intConst(1), first}};
  Expr next = binary(scan.op, totalBefore(number, reach), load(totals, indices));
  Tensor *doubled = kernels::materialize(next, indices, origin).first;
  doubling.body = {{Compute{doubled}}, {add(reach, reach), doubled}};
  block.statements.emplace_back(std::move(doubling));

  Expr own = floorDiv(step, size);
  return binary(scan.op, scan.initial, binary(scan.op, totalBefore(own, intConst(1)), totalWithin(own, step)));
}

/// Each step combines the element that the last one wrote with something else. The first reads its own.
std::optional<Block> parallelScan(const Update &update, const UpdateNest &nest, Block &ahead) {
  const auto &statements = nest.body->statements;
  if (nest.serial.size() != 1 || statements.size() != 2 || update.initial.empty() ||
      (estimateCount(nest.grid) >= manyRows && isConst(extentOf(nest.serial[0]))))
    return std::nullopt;
  Expr step = nest.serial[0];
  const auto *read = std::get_if<Read>(&statements.front());
  const auto *write = std::get_if<Write>(&statements.back());
  if (read == nullptr || write == nullptr || update.tensors.size() != 1 || !isTrue(both(read->guard, write->guard)))
    return std::nullopt;
  auto placeAt = [&](Expr value) {
    Exprs place = write->indices;
    for (Expr &index : place)
      index = substitute(index, {{step, value}});
    return place;
  };
  auto walksAxis = [&](Expr index) {
    Expr stride = strideIn(index, step);
    return stride != nullptr && asInt(stride).value_or(0) != 0;
  };
  Expr total = newVar(read->var->type, "total");
  Expr fold = makeLoop({.indices = {step}, .carried = {read->var}, .initial = {total}, .next = {write->value}})[0];
  std::optional<Reduction> scan = fold->op == Op::Result ? asReduction(fold->operands[0]) : std::nullopt;
  if (!scan || read->indices != placeAt(maximum(sub(step, intConst(1)), intConst(0))) ||
      llvm::none_of(write->indices, walksAxis))
    return std::nullopt;
  scan->initial = load(update.initial[0], placeAt(intConst(0)));
  Expr before = totalAhead(ahead, *scan, nest.grid, update.tensors[0]->origin);
  // Neighbouring threads should write neighbouring elements.
  Exprs indices = joined(nest.grid, step);
  auto axisOf = [&](Expr index) {
    return llvm::find_if(write->indices, [&](Expr each) { return dependsOn(each, index); });
  };
  std::ranges::sort(indices, {}, axisOf);
  return nestInLoops(indices, true, {{Let{read->var, before}, *write}});
}

/// A counter goes up by one wherever a condition holds, and only those steps write, at the counter.
std::optional<Block> parallelCompaction(const Update &update, Block &ahead) {
  const Loop *loop = soleLoopOf(update.body);
  if (loop == nullptr || loop->carried.size() != 1 || loop->body.statements.size() != 1 || isShort({&loop->index, 1}))
    return std::nullopt;
  Expr counter = std::get<Expr>(loop->carried[0]);
  const auto *branch = std::get_if<Branch>(&loop->body.statements.front());
  using Operands = std::vector<Operand>;
  if (branch == nullptr || counter->type != DType::I64 || branch->results != loop->body.yields ||
      dependsOn(branch->condition, counter) || !branch->otherwise.statements.empty() ||
      branch->otherwise.yields != Operands{counter} || branch->then.yields != Operands{add(counter, intConst(1))})
    return std::nullopt;
  if (!llvm::all_of(branch->then.statements, [&](const Statement &statement) {
        const auto *write = std::get_if<Write>(&statement);
        return write != nullptr ? std::ranges::contains(write->indices, counter)
                                : std::holds_alternative<Verify>(statement);
      }))
    return std::nullopt;
  Reduction count{Op::Add, {loop->index}, zero(DType::I32), cast(branch->condition, DType::I32)};
  Expr before = cast(totalAhead(ahead, count, {}, update.tensors[0]->origin), DType::I64);
  Branch writes{.condition = branch->condition,
                .then = {{Let{counter, add(std::get<Expr>(loop->initial[0]), before)}}}};
  llvm::append_range(writes.then.statements, branch->then.statements);
  return nestInLoops({&loop->index, 1}, true, {{std::move(writes)}});
}

/// Each step touches one element, at a place that comes from data. A stable sort brings the steps for one element
/// together, and the thread of the first runs them in order. So the result is the serial one, with no atomics.
std::optional<Block> parallelScatter(const Update &update, const UpdateNest &nest, Block &ahead) {
  std::vector<Access> accesses = accessesIn(*nest.body);
  if (accesses.empty() || !llvm::all_equal(accesses) || !llvm::all_of(nest.body->statements, [](const Statement &each) {
        return std::holds_alternative<Read>(each) || std::holds_alternative<Write>(each) ||
               std::holds_alternative<Verify>(each);
      }))
    return std::nullopt;
  Exprs target = accesses[0].indices;
  for (Expr &index : target)
    index = std::ranges::contains(nest.grid, index) ? intConst(0) : index;
  Expr count = product(extentsOf(nest.serial));
  Expr step = newIndex(count);
  Expr address = substitute(kernels::addressOf(accesses[0].tensor, target), kernels::unravel(step, nest.serial));
  Exprs rows = kernels::indicesUsedBy(address, nest.grid);
  const std::string &origin = update.tensors[0]->origin;
  Expr key = computeInto(ahead, address, joined(rows, step), origin);
  auto keyOf = [&](Expr at) { return substitute(key, {{step, at}}); };

  Sort sort{newTensor(DType::I64, extentsOf(joined(rows, step)), origin), rows, newIndex(count), newIndex(count)};
  sort.before = lessThan(keyOf(sort.left), keyOf(sort.right));
  ahead.statements.emplace_back(sort);
  auto inRange = [&](Expr at) { return maximum(minimum(at, sub(count, intConst(1))), intConst(0)); };
  auto stepAt = [&](Expr rank) { return inRange(load(sort.result, joined(rows, inRange(rank)))); };

  Expr first = newIndex(count);
  Expr rank = newVar(DType::I64, "rank", true, {0, maxDim});
  Expr own = keyOf(stepAt(first));
  Expr leads = either(equal(first, intConst(0)), negation(equal(keyOf(stepAt(sub(first, intConst(1)))), own)));
  Loop run{.condition = both(leads, both(lessThan(rank, count), equal(keyOf(stepAt(rank)), own))),
           .carried = {rank},
           .initial = {first}};
  Substitution values = kernels::unravel(stepAt(rank), nest.serial);
  for (Expr index : nest.serial)
    run.body.statements.emplace_back(Let{index, values[index]});
  llvm::append_range(run.body.statements, nest.body->statements);
  run.body.yields = {add(rank, intConst(1))};

  Exprs grid = joined(rows, first);
  llvm::copy_if(nest.grid, std::back_inserter(grid), [&](Expr index) { return !std::ranges::contains(rows, index); });
  return nestInLoops(grid, true, {{std::move(run)}});
}

} // namespace

UpdateNest nestOf(const Update &update) {
  UpdateNest nest{.body = &update.body};
  std::vector<Access> accesses = accessesIn(update.body);
  while (const Loop *loop = soleLoopOf(*nest.body)) {
    if (!loop->carried.empty())
      break;
    bool isIndependent = (loop->isParallel && nest.serial.empty()) || loop->index->range.high == 0 ||
                         staysInOwnSlice(accesses, loop->index);
    (isIndependent ? nest.grid : nest.serial).push_back(loop->index);
    nest.body = &loop->body;
  }
  return nest;
}

Block nestInLoops(ExprSpan indices, bool isParallel, Block body) {
  for (Expr index : llvm::reverse(indices))
    body = Block{{Loop{.index = index, .isParallel = isParallel, .body = std::move(body)}}};
  return body;
}

std::unordered_set<const Tensor *> parallelizeUpdates(Program &program) {
  std::unordered_set<const Tensor *> rewritten;
  expandStatements(program, [&](Statement &statement, Block &ahead) {
    auto *update = std::get_if<Update>(&statement);
    if (update == nullptr || needsHost(statement))
      return false;
    separateChecks(update->body, {}, ahead, update->tensors[0]->origin);
    UpdateNest nest = nestOf(*update);
    std::optional<Block> body = parallelCompaction(*update, ahead);
    if (!body && !isShort(nest.serial))
      body = parallelScan(*update, nest, ahead);
    if (!body && !isShort(nest.serial))
      body = parallelScatter(*update, nest, ahead);
    if (body) {
      update->body = std::move(*body);
      rewritten.insert(update->tensors[0]);
    }
    return false;
  });
  return rewritten;
}

bool needsHost(Expr expr) {
  bool needs = false;
  walk(expr, [&](Expr node) { return !(needs |= node->op == Op::Host || node->type == DType::String); });
  return needs;
}

bool needsHost(Statement &statement) {
  bool needs = llvm::any_of(kernels::tensorsAmong(kernels::resultsOf(statement)),
                            [](const Tensor *result) { return result->type == DType::String; });
  auto inspect = [&](Statement &each) { forEachExpr(each, [&](Expr &expr) { needs |= needsHost(expr); }); };
  inspect(statement);
  for (Block *block : blocksOf(statement))
    forEachStatement(*block, inspect);
  return needs;
}

void expandStatements(Program &program, const std::function<bool(Statement &, Block &)> &expand) {
  kernels::forEachHostBlock(program.body, [&](Block &block) {
    for (Statement &statement : std::exchange(block.statements, {}))
      if (!expand(statement, block))
        block.statements.push_back(std::move(statement));
  });
}

Expr computeInto(Block &block, Expr value, ExprSpan indices, const std::string &origin) {
  auto [map, element] = kernels::materialize(value, indices, origin);
  if (map->isMap())
    block.statements.emplace_back(Compute{map});
  return element;
}

} // namespace onnxrule::gpu
