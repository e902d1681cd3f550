// What rules lower to: tensors defined by expressions, in blocks of statements. Nothing here knows an operator.
#pragma once

#include "gen/stage/Expr.h"

#include <stdexcept>
#include <variant>

namespace onnxrule::stage {

/// A fault in a model or an option, worded for the user.
struct CompileError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Where a tensor's elements lie. Empty lists mean dense and row-major.
struct Layout {
  std::vector<int> order;             ///< Axes from outermost to innermost.
  std::vector<int64_t> before, after; ///< Spare elements around each axis.
  bool zeroed = false;                ///< Whether the spare elements hold zero.
  /// Set on a map that fills a box of another tensor, from `start` on. Loads name only that one.
  Tensor *whole = nullptr;
  Exprs start;
};

/// An immutable array, except inside the Update that defines it. Dims hold no Load or Host call: a size that comes from
/// data is first bound by a Let.
struct Tensor {
  DType type;
  Exprs shape;
  /// The ONNX node or value that it came from, for profiles and errors.
  std::string origin;
  uint32_t id = 0;

  /// A constant's elements. The memory outlives the compilation, and need not be aligned.
  const std::byte *data = nullptr;
  /// A map's element, over one Index for each axis.
  Exprs indices;
  Expr body = nullptr;
  /// A constant, or a map of known shape that depends on nothing else.
  bool isKnown = false;

  Layout layout;
  /// Set on the rank-1 view of another tensor's memory, through which scheduled kernels read it.
  Tensor *storage = nullptr;

  [[nodiscard]] bool isConstant() const { return data != nullptr; }
  [[nodiscard]] bool isMap() const { return body != nullptr; }
  [[nodiscard]] int rank() const { return static_cast<int>(shape.size()); }
  [[nodiscard]] Expr size() const { return product(shape); }
};

/// A tensor that some statement other than Compute defines.
Tensor *newTensor(DType type, Exprs shape, std::string origin = {});
/// Refers to `data`, which is not null even if the tensor is empty.
Tensor *newConstant(DType type, std::span<const int64_t> shape, const std::byte *data);
/// Zeroed memory that outlives the compilation.
std::byte *allocateConstant(size_t bytes);
/// The shape is the extents of `indices`. A small map of known elements comes back as a constant, and needs no Compute.
Tensor *newMap(Exprs indices, Expr body, std::string origin = {});
Exprs newIndices(ExprSpan shape);
Exprs extentsOf(ExprSpan indices);
/// Turns a tensor into the constant that it was found to be.
void makeConstant(Tensor *tensor, const std::byte *data);

/// What control flow carries. A tensor's run-time dims travel beside it as scalars.
using Operand = std::variant<Expr, Tensor *>;

struct Statement;
struct Block {
  std::vector<Statement> statements;
  std::vector<Operand> yields;
};

/// Computes a map.
struct Compute {
  Tensor *tensor;
};

/// Evaluates `value` here and now.
struct Let {
  Expr var, value;
};

struct Verify {
  Expr condition;
  Message message;
};

/// `results` are new Vars and tensors, which take the yields of the branch that runs.
struct Branch {
  Expr condition;
  Block then, otherwise;
  std::vector<Operand> results;
};

/// Runs while `index` (if any) is below its extent and `condition` (if any, over `carried`) holds. `carried` are new
/// Vars and tensors that start at `initial`, take the body's yields, and keep their final values after the loop.
struct Loop {
  Expr index = nullptr;
  Expr condition = nullptr;
  bool isParallel = false; ///< In an Update: iterations are independent.
  std::vector<Operand> carried, initial;
  Block body;
};

/// One kernel that changes `tensors`, which start as copies of `initial`. Its body holds only Read, Write, Let, Verify,
/// and Branches and Loops of scalars. No Load there refers to one of `tensors`.
struct Update {
  std::vector<Tensor *> tensors, initial;
  Block body;
};

/// `var` is the element as it is now, or zero if `guard` is false.
struct Read {
  Expr var;
  Tensor *tensor;
  Exprs indices;
  Expr guard;
};

struct Write {
  Tensor *tensor;
  Exprs indices;
  Expr value, guard;
};

/// For each of `rows`, the last axis of `result` (i64) gets the first positions of 0..n in the order of `before`, which
/// says whether position `left` goes ahead of position `right`. Both are Indices of extent n. Ties keep their order.
struct Sort {
  Tensor *result;
  Exprs rows;
  Expr left, right, before;
};

/// Copies a tensor into a runtime object that lasts for the call. `handle` is a new i64 Var. Sequences, optionals and
/// maps are such handles too, made and read by Host calls.
struct Box {
  Expr handle;
  Tensor *tensor;
};

/// Views a boxed tensor of known rank. Dims that are Vars listed in `binds` get their values here.
struct Unbox {
  Tensor *tensor;
  Expr handle;
  Exprs binds;
};

struct Statement : std::variant<Compute, Let, Verify, Branch, Loop, Update, Read, Write, Sort, Box, Unbox> {
  using variant::variant;
};

/// A model's input or output, as its callers see it.
struct Port {
  enum class Kind : uint8_t { Tensor, Sequence, Optional, Map };
  struct Dim {
    int64_t size = -1; ///< -1 if it varies.
    std::string name;
  };
  std::string name;
  /// Outermost first: a sequence of tensors is {Sequence, Tensor}. A map ends the list.
  std::vector<Kind> nesting = {Kind::Tensor};
  DType type = DType::F32;    ///< Of the tensor, or of a map's values.
  DType keyType = DType::I64; ///< Of a map's keys.
  std::optional<std::vector<Dim>> shape;
  /// Inputs that only some branches read have a number for that set of branches. Callers pass them dummies when another
  /// branch runs, so past the batch axis their dims need to agree only with each other.
  int branchSet = 0;

  /// The same for input dims that have to be equal.
  [[nodiscard]] std::pair<std::string, int> identityOf(size_t axis) const {
    return {(*shape)[axis].name, axis == 0 ? 0 : branchSet};
  }
};

/// A whole model. The runtime checks the inputs against their ports, equal dim names included, before the body runs.
struct Program {
  std::vector<Port> inputs, outputs;
  /// An i64 Var for each input, holding its handle.
  Exprs inputHandles;
  /// Yields a tensor or a handle for each output.
  Block body;
};

/// Calls `visit` on each expression that the statement itself evaluates, and lets it replace that expression.
void forEachExpr(Statement &statement, const std::function<void(Expr &)> &visit);
/// The blocks directly inside a statement.
std::vector<Block *> blocksOf(Statement &statement);
/// Visits the statements of a block and of those inside it, in order, parents first.
void forEachStatement(Block &block, const std::function<void(Statement &)> &visit);

} // namespace onnxrule::stage
