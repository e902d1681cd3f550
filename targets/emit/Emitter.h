// Turns expressions and statements into `arith` and `scf`. A target supplies the memory.
#pragma once

#include "gen/stage/Program.h"
#include "targets/emit/Arithmetic.h"

namespace onnxrule::emit {

using Values = llvm::SmallVector<mlir::Value, 4>;

/// Emits each expression once, as far out of the enclosing loops as its variables allow. An expression is a vector if
/// one of its variables is bound to a vector.
class Emitter {
public:
  using Step = llvm::function_ref<Values(mlir::ValueRange carried)>;
  using Body = llvm::function_ref<void()>;

  /// Appends to `entry`.
  Emitter(mlir::Location location, mlir::Block *entry);
  virtual ~Emitter() = default;

  Builder &getBuilder() { return builder; }

  mlir::Value emit(stage::Expr expr);
  /// As a vector, even if it is the same in all lanes.
  mlir::Value emit(stage::Expr expr, int64_t lanes);
  Values emitAll(stage::ExprSpan exprs, int64_t lanes = 1);
  void bind(stage::Expr var, mlir::Value value);
  void bindAll(stage::ExprSpan vars, mlir::ValueRange values);
  /// A new variable that stands for the value.
  stage::Expr nameValue(stage::DType type, mlir::Value value, stage::Range range = {});

  /// Runs `index` from `from` up to `to`, and gives the final carried values.
  Values loop(stage::Expr index, stage::Expr from, stage::Expr to, mlir::ValueRange initial, Step step);
  /// A nest over the whole extents, outermost first.
  Values loops(stage::ExprSpan indices, mlir::ValueRange initial, Step step);
  /// As `loops`, where `step` combines terms into the carried values with `op`, and takes up to `stepTerms` of them.
  /// A long sum of f32 is added up in parts, since a large total rounds each small term away.
  Values reduceOver(stage::Op op, stage::ExprSpan indices, mlir::ValueRange initial, Step step, int64_t stepTerms = 1);
  void forEach(stage::ExprSpan indices, Body body);
  Values branch(mlir::Value condition, mlir::TypeRange results, llvm::function_ref<Values(bool taken)> arm);
  void when(stage::Expr condition, Body body);

  /// The body of an Update. Gives its yields.
  Values emitBlock(const stage::Block &block);
  /// Writes where `guard` holds, at an address in the tensor's memory.
  virtual void store(stage::Tensor *tensor, stage::Expr address, stage::Expr value, stage::Expr guard) = 0;

protected:
  /// The value of a variable that nothing here binds.
  virtual mlir::Value resolve(stage::Expr var) = 0;
  virtual mlir::Value load(stage::Tensor *tensor, stage::Expr address, stage::Expr guard) = 0;
  virtual mlir::Value callHost(stage::Expr call) = 0;
  /// Fails the run if the condition is false in any lane.
  virtual void require(stage::Expr condition, std::string_view text, stage::ExprSpan arguments) = 0;
  virtual mlir::Value emitNew(stage::Expr expr);
  virtual Values emitLoop(stage::Expr node);
  /// The start, the end and the step of a loop, which may be narrower than its index.
  virtual Values emitBounds(stage::Expr index, stage::Expr from, stage::Expr to);
  virtual void emitStatementLoop(const stage::Loop &statement);

  enum class Boundary : uint8_t {
    Loop,      ///< Anything may move out.
    MaybeLoop, ///< May run no step, so checks stay inside.
    Branch,    ///< Only arithmetic on the function's arguments moves out.
    Wall,      ///< Nothing moves out.
  };
  /// Runs `body` in a scope inside `owner`, before which hoisted code goes.
  void inScope(Boundary boundary, mlir::Operation *owner, Body body);
  /// Declares that the current loop runs at least once.
  void enterUnconditionally() { scopes.back().boundary = Boundary::Loop; }
  /// Caches what `make` emits under `key` and `tag`, and places it as it would place `key`.
  mlir::Value memoize(stage::Expr key, uintptr_t tag, llvm::function_ref<mlir::Value()> make);
  /// The lanes that an expression's variables give it.
  int64_t lanesIn(stage::Expr expr);
  /// How deep the scope is that binds the last of its variables.
  size_t depthOf(stage::Expr expr) const;
  /// Whether this function gives the variable its value, as opposed to `resolve`.
  [[nodiscard]] bool isBound(stage::Expr var) const { return boundVars.contains(var); }

  Builder builder;

private:
  struct Scope {
    Boundary boundary;
    mlir::Operation *owner;
    llvm::DenseMap<std::pair<stage::Expr, uintptr_t>, mlir::Value> values{};
  };

  Values whileLoop(stage::ExprSpan carried, stage::Expr condition, mlir::ValueRange initial,
                   llvm::function_ref<Values()> step);
  void emitStatement(const stage::Statement &statement);
  size_t placeOf(stage::Expr expr) const;

  std::vector<Scope> scopes;
  llvm::DenseSet<stage::Expr> boundVars;
};

/// The scalars among operands.
stage::Exprs scalarsAmong(const std::vector<stage::Operand> &operands);

} // namespace onnxrule::emit
