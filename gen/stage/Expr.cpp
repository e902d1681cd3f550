// The leaves of expressions.
#include "gen/stage/ExprInternal.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace onnxrule::stage {
namespace {

struct Strings {
  std::vector<std::string_view> byId = {""};
  std::unordered_map<std::string_view, uint64_t> ids = {{"", 0}};
};

Strings &strings() {
  static auto *instance = new Strings;
  return *instance;
}

} // namespace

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
  auto [entry, isNew] = strings().ids.try_emplace(keepText(text), strings().byId.size());
  if (isNew)
    strings().byId.push_back(entry->first);
  return rawConst(DType::String, entry->second);
}

const std::vector<std::string_view> &stringTable() { return strings().byId; }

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
  return newLeaf({.op = Op::Index, .type = DType::I64, .text = name, .operands = ExprSpan(&extent, 1)});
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
