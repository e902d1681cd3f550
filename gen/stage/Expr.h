// Staged scalars: immutable, hash-consed expressions that simplify as they are built.
#pragma once

#include "gen/stage/DType.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace onnxrule::stage {

struct Tensor;
struct Node;
using Expr = const Node *;
using Exprs = std::vector<Expr>;
using ExprSpan = std::span<const Expr>;

/// A list that a node holds.
struct ExprList : ExprSpan {
  ExprList(ExprSpan exprs = {}) : ExprSpan(exprs) {}  // NOLINT(google-explicit-constructor)
  operator Exprs() const { return {begin(), end()}; } // NOLINT(google-explicit-constructor)
  friend bool operator==(ExprList left, ExprList right) { return std::ranges::equal(left, right); }
  friend bool operator==(ExprList left, const Exprs &right) { return std::ranges::equal(left, right); }
};

/// Every operation is total, so any expression may be evaluated early. Operands have the result's type unless noted.
enum class Op : uint8_t {
  Const,
  Var,   ///< A dim, a carried value, or a value bound by a statement.
  Index, ///< (extent): a loop variable from 0 to below its extent.
  // On i64, Add and Mul take any number of operands and form a polynomial, and Sub and Neg do not occur.
  Add,
  Sub,
  Mul,
  Div,      ///< Truncates integers. An integer divided by 0 is 0.
  Rem,      ///< Has the dividend's sign. An integer's remainder by 0 is 0.
  FloorDiv, ///< Integers only. Unspecified for a divisor of 0.
  Mod,      ///< Integers only; has the divisor's sign. Unspecified for a divisor of 0.
  Min,      ///< Propagates NaN, as does Max.
  Max,
  Neg,
  Abs,
  Sqrt,
  Floor,
  Ceil,
  Round,
  And, ///< On bools and integers, as are Or, Xor and Not.
  Or,
  Xor,
  Not,
  Shl, ///< A shift by the width or more moves every bit out.
  Shr,
  Lt, ///< Comparisons give bool.
  Le,
  Eq,
  Select,    ///< (bool, then, else). Both sides are evaluated.
  Cast,      ///< Floats truncate and saturate to integers, with NaN as 0.
  Bitcast,   ///< Between types of one byte size.
  Broadcast, ///< (dims...): the dim that they broadcast to, given that they can.
  Load,      ///< (indices..., guard): an element of `tensor`, or all-zero bits where the guard is false.
  Check,     ///< (condition, value, arguments...): the value. The run fails with `text` if the condition is false.
  Host,      ///< (arguments...): the runtime's function `onnxrule_host_<text>`.
  Fold,      ///< A counted loop nest over carried scalars: see LoopView.
  While,     ///< The same, with a condition in place of indices.
  Result,    ///< (Fold or While): the final value of carried scalar number `bits`.
};

std::string_view nameOf(Op op);

/// Inclusive bounds of an integer or bool.
struct Range {
  int64_t low = std::numeric_limits<int64_t>::min();
  int64_t high = std::numeric_limits<int64_t>::max();
};

/// The largest dim. Sums and products of dims and indices are assumed not to overflow.
constexpr int64_t maxDim = int64_t{1} << 47;

struct Node {
  Op op;
  DType type;
  /// Arithmetic on dims and indices, about which the simplifier may reason as about true integers.
  bool isExact = false;
  /// Holds a Load, a Host call or a loop, or a Var made with `fromData`.
  bool readsData = false;
  bool hasCheck = false;
  bool hasLoop = false;
  /// Creation order, which makes every ordering of expressions repeatable.
  uint32_t id = 0;
  /// Const: the value, sign-extended for signed types, as a double's bits for f32 and f64, raw for other types.
  uint64_t bits = 0;
  /// Var and Index: a name for printing. Check: the message. Host: the function.
  std::string_view text;
  Tensor *tensor = nullptr;
  Range range;
  ExprList operands;
  /// The Var and Index nodes that it depends on, by id.
  ExprList freeVars;
};

/// A run-time error's text, where each of these marks stands for the next argument.
struct Message {
  static constexpr char integerMark = '\x01', floatMark = '\x02', stringMark = '\x03';
  std::string text;
  Exprs arguments; ///< i64, f64 or string, to match the marks.
};

// Lifetime. An expression lasts until the process ends, unless it is made as scratch.
/// Runs `work`, and frees the expressions that it made, except for those that it returns or retains, and their parts.
void withScratch(const std::function<Exprs()> &work);
/// Whatever caches an expression calls this. A new tensor retains its own shape, indices and body.
Expr retain(Expr expr);

// Leaves.
Expr intConst(int64_t value, DType type = DType::I64); ///< Wraps to an integer type, or converts to f32 or f64.
Expr floatConst(double value, DType type = DType::F64);
Expr boolConst(bool value);
Expr stringConst(std::string_view text);
Expr zero(DType type);
/// Reads or writes one element as it lies in memory.
Expr constFromMemory(DType type, const std::byte *element);
void constToMemory(Expr constant, std::byte *element);
Expr newVar(DType type, std::string_view name, bool fromData = true, Range range = {});
Expr newDim(std::string_view name);
Expr newIndex(Expr extent, std::string_view name = "i");

/// Every string made so far, by id. Id 0 is the empty string.
const std::vector<std::string_view> &stringTable();

inline bool isConst(Expr expr) { return expr->op == Op::Const; }
/// The value of an integer or bool constant.
std::optional<int64_t> asInt(Expr expr);
std::optional<double> asFloat(Expr expr);
inline bool isTrue(Expr expr) { return asInt(expr) == 1; }
inline bool isFalse(Expr expr) { return asInt(expr) == 0; }
inline Expr extentOf(Expr index) { return index->operands[0]; }
bool dependsOn(Expr expr, Expr var);
bool dependsOnAny(Expr expr, ExprSpan vars);

// Operations.
Expr unary(Op op, Expr operand);
Expr binary(Op op, Expr left, Expr right);
Expr select(Expr condition, Expr then, Expr otherwise);
Expr cast(Expr value, DType type);
Expr bitcast(Expr value, DType type);
Expr broadcastDim(Expr left, Expr right);
Expr check(Expr condition, Expr value, const Message &message);
Expr hostCall(std::string_view function, DType result, ExprSpan arguments);

inline Expr add(Expr left, Expr right) { return binary(Op::Add, left, right); }
inline Expr sub(Expr left, Expr right) { return binary(Op::Sub, left, right); }
inline Expr mul(Expr left, Expr right) { return binary(Op::Mul, left, right); }
inline Expr floorDiv(Expr left, Expr right) { return binary(Op::FloorDiv, left, right); }
inline Expr mod(Expr left, Expr right) { return binary(Op::Mod, left, right); }
inline Expr minimum(Expr left, Expr right) { return binary(Op::Min, left, right); }
inline Expr maximum(Expr left, Expr right) { return binary(Op::Max, left, right); }
inline Expr lessThan(Expr left, Expr right) { return binary(Op::Lt, left, right); }
inline Expr atMost(Expr left, Expr right) { return binary(Op::Le, left, right); }
inline Expr equal(Expr left, Expr right) { return binary(Op::Eq, left, right); }
inline Expr both(Expr left, Expr right) { return binary(Op::And, left, right); }
inline Expr either(Expr left, Expr right) { return binary(Op::Or, left, right); }
inline Expr negation(Expr operand) { return unary(Op::Not, operand); }
Expr product(ExprSpan factors); ///< Of i64 values.

/// Whether `indices` lie inside `shape`.
Expr inBounds(ExprSpan indices, ExprSpan shape);

/// Reads an element. The caller vouches that the indices are in bounds wherever `guard` (by default true) holds.
/// Constants and small maps fold, which is how shape computations vanish.
Expr load(Tensor *tensor, ExprSpan indices, Expr guard = nullptr);
/// As `load`, for code that only counts where `path` holds: the value elsewhere is unspecified, and the read is guarded
/// only if it might be out of bounds.
Expr loadOnPath(Tensor *tensor, ExprSpan indices, Expr path);
inline ExprSpan indicesOf(Expr load) { return load->operands.first(load->operands.size() - 1); }
inline Expr guardOf(Expr load) { return load->operands.back(); }

/// The parts of a Fold or While. `carried` are Vars that start at `initial` and become `next` on each step.
struct LoopView {
  Exprs indices;            ///< Fold only, outermost first. No extent depends on another of them.
  Expr condition = nullptr; ///< While only.
  Exprs carried, initial, next;
};
LoopView viewLoop(Expr loop);
/// Builds the loop, and gives the final carried values. A loop over nothing gives `initial`, unless `keepEmpty` is set.
Exprs makeLoop(LoopView loop, bool keepEmpty = false);

/// A Fold of one scalar whose step is `carried = carried <op> term`, and which may therefore run in any order.
struct Reduction {
  Op op;
  Exprs indices;
  Expr initial, term;
};
std::optional<Reduction> asReduction(Expr fold);
Expr makeReduction(const Reduction &reduction);

// Traversal.
using Substitution = std::unordered_map<Expr, Expr>;
/// Replaces free variables. With a `path`, the result is safe to evaluate even where the path is false.
Expr substitute(Expr expr, const Substitution &values, Expr path = nullptr);
/// Rebuilds bottom-up. `change` sees each node with its operands already rebuilt, and gives its replacement.
Expr transform(Expr expr, const std::function<Expr(Expr)> &change);
/// Visits each distinct node once, parents first, and goes below it only if `enter` says so.
void walk(Expr expr, const std::function<bool(Expr)> &enter);

/// Roughly how many operations one evaluation takes.
int64_t workOf(Expr expr);
/// Whether it makes no Host call and loads only known tensors.
bool readsOnlyKnown(Expr expr);

/// A map's body at `indices`, safe to evaluate even where `path` (if given) is false.
Expr elementOf(const Tensor *map, ExprSpan indices, Expr path = nullptr);
/// The element at constant `indices` of a tensor computed from constants, however large, or null if it isn't one.
Expr evaluateElement(Tensor *tensor, ExprSpan indices);

std::string toString(Expr expr);

} // namespace onnxrule::stage
