// Traversal of statements.
#include "gen/stage/Program.h"

namespace onnxrule::stage {

void forEachExpr(Statement &statement, const std::function<void(Expr &)> &visit) {
  auto visitAll = [&](Exprs &exprs) {
    for (Expr &expr : exprs)
      visit(expr);
  };
  auto visitScalars = [&](std::vector<Operand> &operands) {
    for (Operand &operand : operands)
      if (auto *expr = std::get_if<Expr>(&operand))
        visit(*expr);
  };
  if (auto *compute = std::get_if<Compute>(&statement)) {
    if (compute->tensor->isMap())
      visit(compute->tensor->body);
    visitAll(compute->tensor->layout.start);
  } else if (auto *let = std::get_if<Let>(&statement)) {
    visit(let->value);
  } else if (auto *verify = std::get_if<Verify>(&statement)) {
    visit(verify->condition);
    visitAll(verify->message.arguments);
  } else if (auto *branch = std::get_if<Branch>(&statement)) {
    visit(branch->condition);
  } else if (auto *loop = std::get_if<Loop>(&statement)) {
    for (Expr *part : {&loop->index, &loop->condition})
      if (*part != nullptr)
        visit(*part);
    visitScalars(loop->initial);
  } else if (auto *read = std::get_if<Read>(&statement)) {
    visitAll(read->indices);
    visit(read->guard);
  } else if (auto *write = std::get_if<Write>(&statement)) {
    visitAll(write->indices);
    visit(write->value);
    visit(write->guard);
  } else if (auto *sort = std::get_if<Sort>(&statement)) {
    visit(sort->before);
  } else if (auto *unbox = std::get_if<Unbox>(&statement)) {
    visit(unbox->handle);
  }
  for (Block *block : blocksOf(statement))
    visitScalars(block->yields);
}

std::vector<Block *> blocksOf(Statement &statement) {
  if (auto *branch = std::get_if<Branch>(&statement))
    return {&branch->then, &branch->otherwise};
  if (auto *loop = std::get_if<Loop>(&statement))
    return {&loop->body};
  if (auto *update = std::get_if<Update>(&statement))
    return {&update->body};
  return {};
}

void forEachStatement(Block &block, const std::function<void(Statement &)> &visit) {
  for (Statement &statement : block.statements) {
    visit(statement);
    for (Block *inner : blocksOf(statement))
      forEachStatement(*inner, visit);
  }
}

} // namespace onnxrule::stage
