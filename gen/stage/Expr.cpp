// Interning, and the leaves of expressions.
#include "gen/stage/ExprInternal.h"
#include "gen/stage/TablesByAge.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <deque>
#include <unordered_set>

namespace onnxrule::stage {
namespace {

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

struct Pool {
  std::deque<Node> nodes;
  /// By hash, or by the next free number. A flat table misses the cache once, where a set of nodes would several times.
  TablesByAge<uint64_t> unique;
  std::unordered_set<std::string> texts;
  std::vector<std::string_view> strings = {""};
  std::unordered_map<std::string_view, uint64_t> stringIds = {{"", 0}};

  std::string_view keep(std::string_view text) {
    return text.empty() ? "" : std::string_view(*texts.emplace(text).first);
  }

  Node &store(Node node) {
    node.id = static_cast<uint32_t>(nodes.size());
    node.text = keep(node.text);
    return nodes.emplace_back(std::move(node));
  }
};

Pool &pool() {
  static auto *instance = new Pool;
  return *instance;
}

void addFreeVars(Exprs &into, Expr from) {
  if (from->freeVars.empty() || into == from->freeVars)
    return;
  Exprs merged;
  std::ranges::set_union(into, from->freeVars, std::back_inserter(merged), byId);
  into = std::move(merged);
}

void inferFreeVars(Node &node) {
  for (Expr operand : node.operands)
    addFreeVars(node.freeVars, operand);
  if (node.op != Op::Fold && node.op != Op::While)
    return;
  LoopView loop = viewLoop(&node);
  std::erase_if(node.freeVars, [&](Expr var) {
    return std::ranges::count(loop.indices, var) != 0 || std::ranges::count(loop.carried, var) != 0;
  });
  for (Expr index : loop.indices) {
    addFreeVars(node.freeVars, extentOf(index));
    node.hasCheck |= extentOf(index)->hasCheck;
  }
}

Expr newLeaf(Node node) {
  inferRange(node);
  Node &stored = pool().store(std::move(node));
  stored.freeVars = {&stored};
  return &stored;
}

} // namespace

Expr intern(Op op, DType type, Exprs operands, uint64_t bits, std::string_view text, Tensor *tensor) {
  Node node{.op = op, .type = type, .bits = bits, .text = text, .tensor = tensor, .operands = std::move(operands)};
  auto &unique = pool().unique.tableFor(node.operands);
  uint64_t key = hashOf(node);
  for (; Expr found = unique.lookup(key); ++key)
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
  inferFreeVars(node);
  inferRange(node);
  if (op != Op::Const && !node.hasCheck && node.range.low == node.range.high)
    return rawConst(type, node.range.low);
  // Finding the range may have made other nodes.
  while (unique.contains(key))
    ++key;
  return unique[key] = &pool().store(std::move(node));
}

void raiseLowerBound(Expr var, int64_t low) {
  pool().nodes[var->id].range.low = std::max(var->range.low, low);
  for (size_t id = var->id + 1; id < pool().nodes.size(); ++id)
    if (Node &node = pool().nodes[id]; dependsOn(&node, var))
      inferRange(node);
  forgetSimplifications();
}

Expr rawConst(DType type, uint64_t bits) { return intern(Op::Const, type, {}, bits); }

Expr intConst(int64_t value, DType type) {
  if (isFloat(type) || isHalf(type) || type == DType::Bool)
    return foldCast(intConst(value), type);
  int spare = 64 - 8 * byteSize(type);
  uint64_t high = static_cast<uint64_t>(value) << spare;
  return rawConst(type, isSigned(type) ? static_cast<int64_t>(high) >> spare : high >> spare);
}

Expr floatConst(double value, DType type) {
  if (!isFloat(type))
    return foldCast(floatConst(value), type);
  return rawConst(type, std::bit_cast<uint64_t>(type == DType::F32 ? double{static_cast<float>(value)} : value));
}

Expr boolConst(bool value) { return rawConst(DType::Bool, value ? 1 : 0); }

Expr stringConst(std::string_view text) {
  auto [entry, isNew] = pool().stringIds.try_emplace(pool().keep(text), pool().strings.size());
  if (isNew)
    pool().strings.push_back(entry->first);
  return rawConst(DType::String, entry->second);
}

const std::vector<std::string_view> &stringTable() { return pool().strings; }

Expr zero(DType type) { return rawConst(type, 0); }

Expr constFromMemory(DType type, const std::byte *element) {
  uint64_t bits = 0;
  std::memcpy(&bits, element, byteSize(type));
  if (type == DType::F32)
    return floatConst(std::bit_cast<float>(static_cast<uint32_t>(bits)), type);
  if (type == DType::Bool)
    return boolConst(bits != 0);
  return isSigned(type) ? intConst(static_cast<int64_t>(bits), type) : rawConst(type, bits);
}

void constToMemory(Expr constant, std::byte *element) {
  uint64_t bits = constant->bits;
  if (constant->type == DType::F32)
    bits = std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<double>(bits)));
  std::memcpy(element, &bits, byteSize(constant->type));
}

Expr newVar(DType type, std::string_view name, bool fromData, Range range) {
  return newLeaf({.op = Op::Var, .type = type, .readsData = fromData, .text = name, .range = range});
}

Expr newDim(std::string_view name) { return newVar(DType::I64, name, false, {0, maxDim}); }

Expr newIndex(Expr extent, std::string_view name) {
  return newLeaf({.op = Op::Index, .type = DType::I64, .text = name, .operands = {extent}});
}

std::optional<int64_t> asInt(Expr expr) {
  if (isConst(expr) && (isInteger(expr->type) || expr->type == DType::Bool))
    return static_cast<int64_t>(expr->bits);
  return std::nullopt;
}

std::optional<double> asFloat(Expr expr) {
  if (isConst(expr) && isFloat(expr->type))
    return std::bit_cast<double>(expr->bits);
  return std::nullopt;
}

bool dependsOn(Expr expr, Expr var) { return std::ranges::binary_search(expr->freeVars, var, byId); }

bool dependsOnAny(Expr expr, ExprSpan vars) {
  return std::ranges::any_of(vars, [&](Expr var) { return dependsOn(expr, var); });
}

std::string_view nameOf(Op op) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"const",     "var",  "index", "add",  "sub",  "mul",   "div",   "rem",    "floordiv", "mod",
       "min",       "max",  "neg",   "abs",  "sqrt", "floor", "ceil",  "round",  "and",      "or",
       "xor",       "not",  "shl",   "shr",  "lt",   "le",    "eq",    "select", "cast",     "bitcast",
       "broadcast", "load", "check", "host", "fold", "while", "result"});
  static_assert(names.size() == static_cast<size_t>(Op::Result) + 1);
  return names[static_cast<size_t>(op)];
}

} // namespace onnxrule::stage
