// Removal of work that has no effect.
#include "targets/kernels/Passes.h"
#include "targets/kernels/Uses.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

namespace onnxrule::kernels {

using namespace stage;

namespace {

class Liveness {
public:
  void sweep(Block &block) {
    for (const Operand &yield : block.yields)
      mark(yield);
    std::vector<Statement> kept;
    for (Statement &statement : std::views::reverse(block.statements)) {
      if (!isNeeded(statement))
        continue;
      for (Block *inner : blocksOf(statement))
        sweep(*inner);
      for (const Operand &result : resultsOf(statement))
        mark(result);
      for (Tensor *operand : wholeOperandsOf(statement))
        mark(operand);
      if (auto *sort = std::get_if<Sort>(&statement))
        mark(sort->left);
      forEachExpr(statement, [&](Expr &expr) { mark(expr); });
      kept.push_back(std::move(statement));
    }
    std::ranges::reverse(kept);
    block.statements = std::move(kept);
  }

private:
  bool isNeeded(Statement &statement) {
    if (auto *verify = std::get_if<Verify>(&statement))
      return !isTrue(verify->condition);
    if (std::holds_alternative<Compute>(statement) && mapOf(statement) == nullptr)
      return false;
    if (std::holds_alternative<Write>(statement) ||
        std::ranges::any_of(resultsOf(statement), [&](const Operand &result) { return live.contains(result); }))
      return true;
    // The checks of an update are about its tensors, as those of a map are.
    return !std::holds_alternative<Update>(statement) && std::ranges::any_of(blocksOf(statement), [&](Block *block) {
      return std::ranges::any_of(block->statements, [&](Statement &inner) { return isNeeded(inner); });
    });
  }

  void mark(const Operand &operand) {
    if (const auto *tensor = std::get_if<Tensor *>(&operand)) {
      if (live.insert(operand).second)
        for (Expr dim : (*tensor)->shape)
          mark(dim);
      return;
    }
    walk(std::get<Expr>(operand), [&](Expr node) {
      if (node->op == Op::Load)
        mark(sourceOf(node));
      return live.insert(node).second;
    });
  }

  std::unordered_set<Operand> live;
};

Expr skipEmptyLoop(Expr node) {
  if (node->op != Op::Result)
    return node;
  LoopView loop = viewLoop(node->operands[0]);
  bool isEmpty = std::ranges::any_of(loop.indices, [](Expr index) { return extentOf(index)->range.high <= 0; });
  return isEmpty ? loop.initial[node->bits] : node;
}

} // namespace

void removeDeadCode(Program &program) { Liveness().sweep(program.body); }

void foldEmptyReductions(Program &program) {
  forEachStatement(program.body, [](Statement &statement) {
    forEachExpr(statement, [](Expr &expr) {
      if (expr->hasLoop)
        expr = transform(expr, skipEmptyLoop);
    });
  });
}

} // namespace onnxrule::kernels
