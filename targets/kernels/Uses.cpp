#include "targets/kernels/Uses.h"

namespace onnxrule::kernels {

using namespace stage;

Exprs loadsIn(Expr expr) {
  Exprs loads;
  walk(expr, [&](Expr node) {
    if (node->op == Op::Load)
      loads.push_back(node);
    return node->readsData || node->op == Op::Index;
  });
  return loads;
}

Tensors tensorsAmong(const std::vector<Operand> &operands) {
  Tensors tensors;
  for (const Operand &operand : operands)
    if (const auto *tensor = std::get_if<Tensor *>(&operand))
      tensors.push_back(*tensor);
  return tensors;
}

Tensors wholeOperandsOf(Statement &statement) {
  std::vector<Operand> operands;
  if (auto *loop = std::get_if<Loop>(&statement))
    operands = loop->initial;
  else if (auto *update = std::get_if<Update>(&statement))
    operands.assign(update->initial.begin(), update->initial.end());
  else if (auto *box = std::get_if<Box>(&statement))
    operands = {box->tensor};
  for (Block *block : blocksOf(statement))
    operands.insert(operands.end(), block->yields.begin(), block->yields.end());
  return tensorsAmong(operands);
}

std::unordered_set<const Tensor *> pinnedTensorsOf(Program &program) {
  Tensors outputs = tensorsAmong(program.body.yields);
  std::unordered_set<const Tensor *> pinned(outputs.begin(), outputs.end());
  forEachStatement(program.body, [&](Statement &statement) {
    for (Tensor *operand : wholeOperandsOf(statement))
      pinned.insert(operand);
  });
  return pinned;
}

Tensors operandsOf(Statement &statement) {
  Tensors tensors = wholeOperandsOf(statement);
  forEachExpr(statement, [&](Expr &expr) {
    for (Expr load : loadsIn(expr))
      tensors.push_back(sourceOf(load));
  });
  return tensors;
}

std::vector<Operand> resultsOf(Statement &statement) {
  if (auto *compute = std::get_if<Compute>(&statement))
    return {homeOf(compute->tensor)};
  if (auto *let = std::get_if<Let>(&statement))
    return {let->var};
  if (auto *branch = std::get_if<Branch>(&statement))
    return branch->results;
  if (auto *loop = std::get_if<Loop>(&statement))
    return loop->carried;
  if (auto *update = std::get_if<Update>(&statement))
    return {update->tensors.begin(), update->tensors.end()};
  if (auto *read = std::get_if<Read>(&statement))
    return {read->var};
  if (auto *sort = std::get_if<Sort>(&statement))
    return {sort->result};
  if (auto *box = std::get_if<Box>(&statement))
    return {box->handle};
  std::vector<Operand> results;
  if (auto *unbox = std::get_if<Unbox>(&statement)) {
    results.assign(unbox->binds.begin(), unbox->binds.end());
    results.emplace_back(unbox->tensor);
  }
  return results;
}

Tensor *mapOf(Statement &statement) {
  auto *compute = std::get_if<Compute>(&statement);
  return compute != nullptr && compute->tensor->isMap() ? compute->tensor : nullptr;
}

const Loop *chainOf(const Statement &statement) {
  const auto *loop = std::get_if<Loop>(&statement);
  return loop != nullptr && loop->isParallel && loop->initial.size() < loop->carried.size() ? loop : nullptr;
}

void forEachHostBlock(Block &block, const std::function<void(Block &)> &visit) {
  for (Statement &statement : block.statements)
    if (!std::holds_alternative<Update>(statement))
      for (Block *inner : blocksOf(statement))
        forEachHostBlock(*inner, visit);
  visit(block);
}

void forEachMap(Block &block, const std::function<void(Tensor *, Tensors &)> &prepare) {
  std::vector<Statement> statements;
  for (Statement &statement : block.statements) {
    if (Tensor *map = mapOf(statement)) {
      Tensors ahead;
      prepare(map, ahead);
      for (Tensor *tensor : ahead)
        if (tensor->isMap())
          statements.emplace_back(Compute{tensor});
    } else if (!std::holds_alternative<Update>(statement)) {
      for (Block *inner : blocksOf(statement))
        forEachMap(*inner, prepare);
    }
    statements.push_back(std::move(statement));
  }
  block.statements = std::move(statements);
}

} // namespace onnxrule::kernels
