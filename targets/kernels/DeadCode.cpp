// Removal of work that has no effect.
#include "targets/kernels/Passes.h"
#include "targets/kernels/Uses.h"

#include <algorithm>
#include <ranges>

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
      // A block of a larger tensor has dims of its own, which its body need not mention.
      if (Tensor *map = mapOf(statement))
        for (Expr dim : map->shape)
          mark(dim);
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
        std::ranges::any_of(resultsOf(statement), [&](const Operand &result) { return isLive(result); }))
      return true;
    // The checks of an update are about its tensors, as those of a map are.
    return !std::holds_alternative<Update>(statement) && std::ranges::any_of(blocksOf(statement), [&](Block *block) {
      return std::ranges::any_of(block->statements, [&](Statement &inner) { return isNeeded(inner); });
    });
  }

  void mark(const Operand &operand) {
    if (const auto *tensor = std::get_if<Tensor *>(&operand)) {
      if (insert(liveTensors, (*tensor)->id))
        for (Expr dim : (*tensor)->shape)
          mark(dim);
      return;
    }
    walk(std::get<Expr>(operand), [&](Expr node) {
      if (node->op == Op::Load)
        mark(sourceOf(node));
      return insert(liveNodes, node->id);
    });
  }

  [[nodiscard]] bool isLive(const Operand &operand) const {
    const std::vector<bool> &set = std::holds_alternative<Expr>(operand) ? liveNodes : liveTensors;
    uint32_t id = std::visit([](const auto *each) { return each->id; }, operand);
    return id < set.size() && set[id];
  }

  /// Whether it is new.
  static bool insert(std::vector<bool> &set, uint32_t id) {
    set.resize(std::max<size_t>(set.size(), id + 1));
    bool isNew = !set[id];
    set[id] = true;
    return isNew;
  }

  /// By id, since the parts of one statement have neighbouring ones.
  std::vector<bool> liveNodes, liveTensors;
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
