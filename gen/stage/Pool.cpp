#include "gen/stage/Pool.h"

#include "gen/stage/ExprInternal.h"
#include "gen/stage/TablesByAge.h"

#include <llvm/ADT/BitVector.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringSet.h>

#include <algorithm>
#include <bit>

namespace onnxrule::stage {
namespace {

using Vars = llvm::SmallVector<Expr, 16>;

constexpr uint32_t noScratch = std::numeric_limits<uint32_t>::max();

/// Never one of the two keys that a DenseMap keeps for itself.
uint64_t hashOf(const Node &node) {
  uint64_t hash = (static_cast<uint64_t>(node.op) << 8) | static_cast<uint64_t>(node.type);
  auto mix = [&](uint64_t word) { hash = std::rotl((hash ^ word) * 0x9e3779b97f4a7c15, 29); };
  mix(node.bits);
  mix(std::bit_cast<uint64_t>(node.tensor));
  mix(node.text.empty() ? 0 : std::hash<std::string_view>()(node.text));
  for (Expr operand : node.operands)
    mix(operand->id);
  return hash >> 1;
}

bool isSame(const Node &a, const Node &b) {
  return a.op == b.op && a.type == b.type && a.bits == b.bits && a.tensor == b.tensor && a.operands == b.operands &&
         a.text == b.text;
}

bool isLeaf(const Node &node) { return node.op == Op::Var || node.op == Op::Index; }

struct Pool {
  /// By id. Operands come before their users.
  std::vector<Node *> nodes;
  /// By hash, or by the next free number. A flat table misses the cache once, where a set of nodes would several times.
  TablesByAge<uint64_t> unique;
  llvm::StringSet<> texts;
  uint32_t firstScratch = noScratch;
  /// Scratch nodes that have to stay.
  Exprs retained;

  Node &store(const Node &draft) {
    // Most nodes depend on just what one operand does, and share its list.
    auto owner = llvm::find_if(draft.operands, [&](Expr operand) { return operand->freeVars == draft.freeVars; });
    bool sharesVars = !isLeaf(draft) && owner != draft.operands.end();
    size_t varCount = isLeaf(draft) ? 1 : sharesVars ? 0 : draft.freeVars.size();
    auto *node = new (operator new(sizeof(Node) + (draft.operands.size() + varCount) * sizeof(Expr))) Node(draft);
    auto *operands = reinterpret_cast<Expr *>(node + 1);
    Expr *vars = llvm::copy(draft.operands, operands);
    if (isLeaf(draft))
      *vars = node;
    else if (!sharesVars)
      llvm::copy(draft.freeVars, vars);
    node->operands = ExprSpan(operands, vars);
    node->freeVars = sharesVars ? (*owner)->freeVars : ExprList(ExprSpan(vars, varCount));
    node->text = keepText(draft.text);
    add(node);
    return *node;
  }

  void add(Node *node) {
    node->id = static_cast<uint32_t>(nodes.size());
    nodes.push_back(node);
  }

  Expr makeFindable(Expr node, uint64_t key) {
    while (unique.lookup(node->operands, key) != nullptr)
      ++key;
    return unique.remember(node->operands, key, node);
  }

  /// The nodes that stay keep their order, and get the ids that follow those of the older ones.
  void freeScratch() {
    uint32_t first = std::exchange(firstScratch, noScratch);
    std::vector scratch(nodes.begin() + first, nodes.end());
    nodes.resize(first);
    unique.clearScratch();
    forgetScratchSimplifications();

    llvm::BitVector stays(scratch.size());
    auto mark = [&](ExprSpan held) {
      for (Expr node : held)
        if (node->id >= first)
          stays.set(node->id - first);
    };
    mark(std::exchange(retained, {}));
    for (Node *node : llvm::reverse(scratch))
      if (stays[node->id - first])
        mark(node->operands);

    for (auto [position, node] : llvm::enumerate(scratch)) {
      if (!stays[position]) {
        operator delete(node);
        continue;
      }
      add(node);
      if (!isLeaf(*node) && llvm::any_of(node->operands, [&](Expr operand) { return operand->id >= first; }))
        makeFindable(node, hashOf(*node));
    }
  }
};

Pool &pool() {
  static auto *instance = new Pool;
  return *instance;
}

void addFreeVars(Vars &into, Expr from) {
  if (std::ranges::includes(into, from->freeVars, byId))
    return;
  Vars merged;
  std::ranges::set_union(into, from->freeVars, std::back_inserter(merged), byId);
  into = std::move(merged);
}

void inferFreeVars(Node &node, Vars &vars) {
  for (Expr operand : node.operands)
    addFreeVars(vars, operand);
  if (node.op == Op::Fold || node.op == Op::While) {
    LoopView loop = viewLoop(&node);
    llvm::erase_if(
        vars, [&](Expr var) { return llvm::is_contained(loop.indices, var) || llvm::is_contained(loop.carried, var); });
    for (Expr index : loop.indices) {
      addFreeVars(vars, extentOf(index));
      node.hasCheck |= extentOf(index)->hasCheck;
    }
  }
  node.freeVars = ExprSpan(vars);
}

} // namespace

Expr intern(Op op, DType type, llvm::ArrayRef<Expr> operands, uint64_t bits, std::string_view text, Tensor *tensor) {
  Node node{.op = op, .type = type, .bits = bits, .text = text, .tensor = tensor, .operands = ExprSpan(operands)};
  uint64_t key = hashOf(node);
  for (; Expr found = pool().unique.lookup(node.operands, key); ++key)
    if (isSame(*found, node))
      return found;

  node.hasLoop = op == Op::Fold || op == Op::While;
  node.hasCheck = op == Op::Check;
  node.readsData = node.hasLoop || op == Op::Load || op == Op::Host;
  for (Expr operand : node.operands) {
    node.hasLoop |= operand->hasLoop;
    node.hasCheck |= operand->hasCheck;
    node.readsData |= operand->readsData;
  }
  Vars vars;
  inferFreeVars(node, vars);
  inferRange(node);
  if (op != Op::Const && !node.hasCheck && node.range.low == node.range.high)
    return rawConst(type, node.range.low);
  return pool().makeFindable(&pool().store(node), key);
}

Expr newLeaf(Node node) {
  inferRange(node);
  return &pool().store(node);
}

std::string_view keepText(std::string_view text) {
  return text.empty() ? std::string_view("") : std::string_view(pool().texts.insert(text).first->getKey());
}

void raiseLowerBound(Expr var, int64_t low) {
  pool().nodes[var->id]->range.low = std::max(var->range.low, low);
  for (size_t id = var->id + 1; id < pool().nodes.size(); ++id)
    if (Node *node = pool().nodes[id]; dependsOn(node, var))
      inferRange(*node);
  forgetSimplifications();
}

bool isScratch(uint32_t id) { return id >= pool().firstScratch; }

Expr retain(Expr expr) {
  if (expr != nullptr && isScratch(expr->id))
    pool().retained.push_back(expr);
  return expr;
}

void withScratch(const std::function<Exprs()> &work) {
  // The outermost call decides what stays.
  if (pool().firstScratch != noScratch) {
    work();
    return;
  }
  pool().firstScratch = static_cast<uint32_t>(pool().nodes.size());
  llvm::scope_exit sweep([] { pool().freeScratch(); });
  llvm::for_each(work(), retain);
}

} // namespace onnxrule::stage
