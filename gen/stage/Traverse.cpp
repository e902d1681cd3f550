// Walking, rewriting and printing expressions.
#include "gen/stage/ExprInternal.h"
#include "gen/stage/Program.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/SmallVector.h>

#include <algorithm>
#include <sstream>

namespace onnxrule::stage {
namespace {

class Rewriter {
public:
  Rewriter(Substitution values, Expr path, const std::function<Expr(Expr)> *change)
      : values(std::move(values)), path(path != nullptr ? path : boolConst(true)), change(change) {}

  Expr rewrite(Expr node) {
    if (auto found = values.find(node); found != values.end())
      return found->second;
    if (change == nullptr && std::ranges::none_of(node->freeVars, [&](Expr var) { return values.contains(var); }))
      return node;
    if (auto found = done.find(node); found != done.end())
      return found->second;
    Expr result = rewriteOperands(node);
    return done[node] = change != nullptr ? (*change)(result) : result;
  }

private:
  Expr rewriteOperands(Expr node) {
    if (node->op == Op::Index || node->operands.empty())
      return node;
    if (node->op == Op::Result) {
      Expr loop = node->operands[0];
      if (!loops.contains(loop)) {
        Exprs results = rewriteLoop(viewLoop(loop));
        loops[loop] = std::move(results);
      }
      return loops[loop][node->bits];
    }
    // A condition that becomes known spares the work of the side not taken.
    if (node->op == Op::Select)
      if (Expr condition = rewrite(node->operands[0]); isConst(condition))
        return rewrite(node->operands[isTrue(condition) ? 1 : 2]);

    llvm::SmallVector<Expr, 8> operands;
    for (Expr operand : node->operands)
      operands.push_back(rewrite(operand));
    if (!isTrue(path) && node->op == Op::Check)
      operands[0] = either(operands[0], negation(path));
    if (!isTrue(path) && node->op == Op::Load) {
      Expr inside = inBounds(ExprSpan(operands).first(operands.size() - 1), node->tensor->shape);
      if (!isTrue(inside) && inside != operands.back())
        operands.back() = both(operands.back(), path);
    }
    return ExprList(operands) == node->operands ? node : rebuild(node, operands);
  }

  Exprs rewriteLoop(LoopView loop) {
    for (Expr &value : loop.initial)
      value = rewrite(value);
    Substitution inner = values;
    for (Expr &index : loop.indices) {
      Expr extent = rewrite(extentOf(index));
      if (extent != extentOf(index)) {
        Expr fresh = newIndex(select(path, extent, intConst(0)), index->text);
        index = inner[index] = fresh;
      }
    }
    std::optional<Rewriter> renamed;
    Rewriter &body = inner.size() == values.size() ? *this : renamed.emplace(std::move(inner), path, change);
    if (loop.condition != nullptr)
      loop.condition = both(body.rewrite(loop.condition), path);
    for (Expr &value : loop.next)
      value = body.rewrite(value);
    return makeLoop(std::move(loop), true);
  }

  Substitution values;
  Expr path;
  const std::function<Expr(Expr)> *change;
  llvm::SmallDenseMap<Expr, Expr, 32> done;
  std::unordered_map<Expr, Exprs> loops;
};

void print(Expr expr, std::ostream &out, int &budget) {
  auto printAll = [&](ExprSpan operands, const char *open, const char *separator, const char *close) {
    out << open;
    for (size_t position = 0; position < operands.size(); ++position)
      print(operands[position], out << (position == 0 ? "" : separator), budget);
    out << close;
  };
  // Shared nodes make the text of a small graph exponentially long.
  if (--budget < 0) {
    out << "...";
  } else if (auto number = asFloat(expr)) {
    out << *number;
  } else if (isConst(expr) && expr->type == DType::String) {
    out << '"' << stringTable()[expr->bits] << '"';
  } else if (isConst(expr)) {
    out << static_cast<int64_t>(expr->bits);
  } else if (expr->op == Op::Var || expr->op == Op::Index) {
    out << expr->text << (expr->op == Op::Index ? std::to_string(expr->id) : "");
  } else if (expr->op == Op::Add || expr->op == Op::Mul) {
    printAll(expr->operands, "(", expr->op == Op::Add ? " + " : " * ", ")");
  } else if (expr->op == Op::Load) {
    out << 't' << expr->tensor->id;
    printAll(isTrue(guardOf(expr)) ? indicesOf(expr) : ExprSpan(expr->operands), "[", ", ", "]");
  } else {
    out << (expr->op == Op::Host ? expr->text : nameOf(expr->op));
    printAll(expr->operands, "(", ", ", ")");
  }
}

} // namespace

Expr substitute(Expr expr, const Substitution &values, Expr path) {
  return values.empty() ? expr : Rewriter(values, path, nullptr).rewrite(expr);
}

Expr transform(Expr expr, const std::function<Expr(Expr)> &change) {
  return Rewriter({}, nullptr, &change).rewrite(expr);
}

void walk(Expr expr, const std::function<bool(Expr)> &enter) {
  llvm::SmallDenseSet<Expr, 64> seen;
  llvm::SmallVector<Expr, 64> pending = {expr};
  while (!pending.empty()) {
    Expr node = pending.pop_back_val();
    if (seen.insert(node).second && enter(node))
      pending.append(node->operands.rbegin(), node->operands.rend());
  }
}

int64_t workOf(Expr expr) {
  constexpr int64_t unknownSteps = 64;
  int64_t total = 0;
  walk(expr, [&](Expr node) {
    if (node->op != Op::Fold && node->op != Op::While) {
      total += node->operands.empty() || node->op == Op::Index ? 0 : 1;
      return node->op != Op::Index;
    }
    LoopView loop = viewLoop(node);
    double work = node->op == Op::While ? unknownSteps : 1;
    for (Expr index : loop.indices)
      work *= static_cast<double>(std::max<int64_t>(asInt(extentOf(index)).value_or(unknownSteps), 0));
    int64_t each = 1;
    for (Expr next : loop.next)
      each = std::max(each, workOf(next));
    total += static_cast<int64_t>(std::min(work * static_cast<double>(each), 1e15));
    return false;
  });
  return total;
}

bool readsOnlyKnown(Expr expr) {
  bool isKnown = true;
  walk(expr, [&](Expr node) {
    isKnown = isKnown && node->op != Op::Host && (node->op != Op::Load || node->tensor->isKnown);
    return isKnown && node->readsData;
  });
  return isKnown;
}

std::string toString(Expr expr) {
  std::ostringstream out;
  int budget = 2000;
  print(expr, out, budget);
  return out.str();
}

} // namespace onnxrule::stage
