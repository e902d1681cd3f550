#include "targets/emit/Emitter.h"

#include "targets/kernels/Nest.h"
#include "targets/kernels/Structure.h"
#include "targets/kernels/Uses.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/IR/TypeUtilities.h>

namespace onnxrule::emit {

using namespace stage;
using mlir::Value;
using mlir::ValueRange;
namespace scf = mlir::scf;

namespace {

constexpr int64_t maxPlainTerms = 1 << 14;
constexpr int64_t partTerms = 1 << 11;

/// The address in the memory of the Load's source.
Expr addressIn(Expr load) {
  return load->tensor->storage != nullptr ? load->operands[0] : kernels::addressOf(load->tensor, indicesOf(load));
}

} // namespace

Exprs scalarsAmong(const std::vector<Operand> &operands) {
  Exprs scalars;
  for (const Operand &operand : operands)
    if (const auto *scalar = std::get_if<Expr>(&operand))
      scalars.push_back(*scalar);
  return scalars;
}

Emitter::Emitter(mlir::Location location, mlir::Block *entry) : builder(Builder::atBlockEnd(location, entry)) {
  scopes.push_back({Boundary::Wall, nullptr});
}

void Emitter::inScope(Boundary boundary, mlir::Operation *owner, Body body) {
  scopes.push_back({boundary, owner});
  body();
  scopes.pop_back();
  if (owner != nullptr)
    builder.setInsertionPointAfter(owner);
}

size_t Emitter::depthOf(Expr expr) const {
  size_t depth = scopes.size() - 1;
  while (depth > 0 && llvm::none_of(expr->freeVars, [&](Expr var) { return scopes[depth].values.contains({var, 0}); }))
    --depth;
  return depth;
}

size_t Emitter::placeOf(Expr expr) const {
  size_t depth = depthOf(expr);
  for (size_t place = scopes.size() - 1; place > depth; --place) {
    Boundary boundary = scopes[place].boundary;
    bool isLoad = expr->readsData && expr->op != Op::Var;
    if (boundary == Boundary::Wall || (boundary == Boundary::Branch && (depth > 0 || isLoad)) ||
        (boundary == Boundary::MaybeLoop && expr->hasCheck))
      return place;
  }
  return depth;
}

Value Emitter::memoize(Expr key, uintptr_t tag, llvm::function_ref<Value()> make) {
  for (Scope &scope : llvm::reverse(scopes))
    if (Value found = scope.values.lookup({key, tag}))
      return found;

  size_t kept = placeOf(key) + 1;
  if (kept == scopes.size()) {
    Value value = make();
    return scopes.back().values[{key, tag}] = value;
  }
  mlir::OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(scopes[kept].owner);
  auto firstHidden = scopes.begin() + static_cast<ptrdiff_t>(kept);
  std::vector<Scope> hidden(std::make_move_iterator(firstHidden), std::make_move_iterator(scopes.end()));
  scopes.erase(firstHidden, scopes.end());
  Value value = make();
  scopes.back().values[{key, tag}] = value;
  std::ranges::move(hidden, std::back_inserter(scopes));
  return value;
}

void Emitter::bind(Expr var, Value value) {
  scopes.back().values[{var, 0}] = value;
  boundVars.insert(var);
}

void Emitter::bindAll(ExprSpan vars, ValueRange values) {
  for (auto [var, value] : llvm::zip_equal(vars, values))
    bind(var, value);
}

Expr Emitter::nameValue(DType type, Value value, Range range) {
  if (range.low == range.high)
    return intConst(range.low, type);
  Expr var = newVar(type, "value", false, range);
  bind(var, value);
  return var;
}

Value Emitter::emit(Expr expr) {
  return memoize(expr, 0, [&] { return emitNew(expr); });
}

Value Emitter::emit(Expr expr, int64_t lanes) {
  if (isConst(expr) && lanes > 1)
    return memoize(expr, lanes, [&] { return emitConstant(builder, expr, lanes); });
  Value value = emit(expr);
  return lanesOf(value) >= lanes ? value : memoize(expr, lanes, [&] { return splat(builder, value, lanes); });
}

Values Emitter::emitAll(ExprSpan exprs, int64_t lanes) {
  Values values;
  for (Expr expr : exprs)
    values.push_back(emit(expr, lanes));
  return values;
}

int64_t Emitter::lanesIn(Expr expr) {
  int64_t lanes = 1;
  for (Expr var : expr->freeVars)
    lanes = std::max(lanes, lanesOf(emit(var)));
  return lanes;
}

Value Emitter::emitNew(Expr expr) {
  switch (expr->op) {
  case Op::Const:
    return emitConstant(builder, expr);
  case Op::Var:
  case Op::Index:
    return resolve(expr);
  case Op::Load:
    return load(kernels::sourceOf(expr), addressIn(expr), guardOf(expr));
  case Op::Host:
    return callHost(expr);
  case Op::Check:
    require(expr->operands[0], expr->text, expr->operands.subspan(2));
    return emit(expr->operands[1], lanesIn(expr));
  case Op::Result: {
    Expr node = expr->operands[0];
    return memoize(node, expr->bits, [&] {
      Values results = emitLoop(node);
      for (auto [position, result] : llvm::enumerate(results))
        scopes.back().values[{node, position}] = result;
      return results[expr->bits];
    });
  }
  default:
    break;
  }
  Exprs operands = expr->operands;
  // Outer terms first, so that their partial sum does not change in inner loops.
  if (expr->type == DType::I64 && (expr->op == Op::Add || expr->op == Op::Mul) && operands.size() > 2)
    std::ranges::sort(operands, {}, [&](Expr term) { return std::pair(depthOf(term), term->id); });
  int64_t lanes = 1;
  for (Expr operand : operands)
    if (!isConst(operand))
      lanes = std::max(lanes, lanesOf(emit(operand)));
  return emitOperation(builder, expr, emitAll(operands, lanes));
}

Values Emitter::emitLoop(Expr node) {
  LoopView view = viewLoop(node);
  int64_t lanes = lanesIn(node);
  Values initial = emitAll(view.initial, lanes);
  if (view.condition != nullptr)
    return whileLoop(view.carried, view.condition, initial, [&] { return emitAll(view.next, lanes); });
  auto step = [&](ValueRange carried) {
    bindAll(view.carried, carried);
    return emitAll(view.next, lanes);
  };
  std::optional<Reduction> reduction = asReduction(node);
  return reduction ? reduceOver(reduction->op, view.indices, initial, step) : loops(view.indices, initial, step);
}

Values Emitter::emitBounds(Expr /*index*/, Expr from, Expr to) { return emitAll(Exprs{from, to, intConst(1)}); }

Values Emitter::loop(Expr index, Expr from, Expr to, ValueRange initial, Step step) {
  if (isTrue(atMost(to, from)))
    return initial;
  Values bounds = emitBounds(index, from, to);
  auto op = scf::ForOp::create(builder, bounds[0], bounds[1], bounds[2], initial,
                               [](mlir::OpBuilder &, mlir::Location, Value, ValueRange) {});
  // An index that can only be 0 has vanished from the body's loads, which must still not run without it.
  Boundary ifEmpty = index->range.high <= 0 ? Boundary::Branch : Boundary::MaybeLoop;
  inScope(isTrue(lessThan(from, to)) ? Boundary::Loop : ifEmpty, op, [&] {
    builder.setInsertionPointToEnd(op.getBody());
    bind(index, emitCast(builder, op.getInductionVar(), DType::I32, DType::I64)); // Keeps an i64 as it is.
    Values next = step(op.getRegionIterArgs());
    scf::YieldOp::create(builder, next);
  });
  return op.getResults();
}

Values Emitter::loops(ExprSpan indices, ValueRange initial, Step step) {
  if (indices.empty())
    return step(initial);
  return loop(indices[0], intConst(0), extentOf(indices[0]), initial,
              [&](ValueRange carried) { return loops(indices.subspan(1), carried, step); });
}

Values Emitter::reduceOver(Op op, ExprSpan indices, ValueRange initial, Step step, int64_t stepTerms) {
  auto mostTerms = [&](ExprSpan nest) {
    int64_t terms = stepTerms;
    for (Expr extent : extentsOf(nest))
      terms = std::min(terms, 2 * maxPlainTerms) * std::min(extent->range.high, 2 * maxPlainTerms);
    return std::max<int64_t>(terms, 1);
  };
  if (op != Op::Add || indices.empty() || !mlir::getElementTypeOrSelf(initial[0]).isF32() ||
      mostTerms(indices) <= maxPlainTerms)
    return loops(indices, initial, step);

  auto inner = [&](ValueRange carried) { return reduceOver(op, indices.subspan(1), carried, step, stepTerms); };
  // If the inner loops come in parts themselves, each step here adds about one term.
  int64_t innerTerms = mostTerms(indices.subspan(1));
  Expr steps = intConst(innerTerms > maxPlainTerms ? partTerms : std::max<int64_t>(partTerms / innerTerms, 1));
  Expr extent = extentOf(indices[0]);
  Expr part = newIndex(kernels::ceilDiv(extent, steps), "part");
  return loops({&part, 1}, initial, [&](ValueRange totals) {
    Values zeros(totals.size(), emit(floatConst(-0.0, DType::F32), lanesOf(totals[0])));
    Expr first = mul(part, steps);
    Values sums = loop(indices[0], first, minimum(add(first, steps), extent), zeros, inner);
    for (auto [sum, total] : llvm::zip_equal(sums, totals))
      sum = emitCombine(builder, op, DType::F32, total, sum);
    return sums;
  });
}

void Emitter::forEach(ExprSpan indices, Body body) {
  loops(indices, {}, [&](ValueRange) {
    body();
    return Values();
  });
}

Values Emitter::whileLoop(ExprSpan carried, Expr condition, ValueRange initial, llvm::function_ref<Values()> step) {
  auto op = scf::WhileOp::create(builder, initial.getTypes(), initial, nullptr, nullptr);
  inScope(Boundary::Loop, op, [&] {
    builder.setInsertionPointToEnd(op.getBeforeBody());
    bindAll(carried, op.getBeforeArguments());
    Value goesOn = emit(condition);
    scf::ConditionOp::create(builder, goesOn, op.getBeforeArguments());
  });
  inScope(Boundary::MaybeLoop, op, [&] {
    builder.setInsertionPointToEnd(op.getAfterBody());
    bindAll(carried, op.getAfterArguments());
    Values next = step();
    scf::YieldOp::create(builder, next);
  });
  return op.getResults();
}

Values Emitter::branch(Value condition, mlir::TypeRange results, llvm::function_ref<Values(bool)> arm) {
  auto op = scf::IfOp::create(builder, results, condition, /*addThenBlock=*/true, /*addElseBlock=*/true);
  for (bool taken : {true, false}) {
    inScope(Boundary::Branch, op, [&] {
      builder.setInsertionPointToEnd(taken ? op.thenBlock() : op.elseBlock());
      Values yields = arm(taken);
      scf::YieldOp::create(builder, yields);
    });
  }
  return op.getResults();
}

void Emitter::when(Expr condition, Body body) {
  if (isTrue(condition))
    body();
  if (isConst(condition))
    return;
  branch(emit(condition), {}, [&](bool taken) {
    if (taken)
      body();
    return Values();
  });
}

Values Emitter::emitBlock(const Block &block) {
  for (const Statement &statement : block.statements)
    emitStatement(statement);
  return emitAll(scalarsAmong(block.yields));
}

void Emitter::emitStatementLoop(const Loop &statement) {
  Exprs carried = scalarsAmong(statement.carried);
  Values initial = emitAll(scalarsAmong(statement.initial));
  // The body's loads may be valid only if it runs.
  auto emitBody = [&] {
    scopes.back().boundary = Boundary::Branch;
    return emitBlock(statement.body);
  };
  if (statement.condition == nullptr) {
    bindAll(carried, loops({&statement.index, 1}, initial, [&](ValueRange values) {
              bindAll(carried, values);
              return emitBody();
            }));
    return;
  }
  // The index would make the test of its own bound look always true, so a plain variable counts.
  Expr count = newVar(DType::I64, "count");
  Exprs all = carried;
  all.push_back(count);
  initial.push_back(emit(intConst(0)));
  Expr inRange = statement.index != nullptr ? lessThan(count, extentOf(statement.index)) : boolConst(true);
  Values results = whileLoop(all, both(inRange, statement.condition), initial, [&] {
    if (statement.index != nullptr)
      bind(statement.index, emit(count));
    Values next = emitBody();
    next.push_back(emit(add(count, intConst(1))));
    return next;
  });
  bindAll(carried, ValueRange(results).drop_back());
}

void Emitter::emitStatement(const Statement &statement) {
  if (const auto *let = std::get_if<Let>(&statement)) {
    bind(let->var, emit(let->value));
  } else if (const auto *verify = std::get_if<Verify>(&statement)) {
    require(verify->condition, verify->message.text, verify->message.arguments);
  } else if (const auto *read = std::get_if<Read>(&statement)) {
    bind(read->var, load(read->tensor, kernels::addressOf(read->tensor, read->indices), read->guard));
  } else if (const auto *write = std::get_if<Write>(&statement)) {
    store(write->tensor, kernels::addressOf(write->tensor, write->indices), write->value, write->guard);
  } else if (const auto *choice = std::get_if<Branch>(&statement)) {
    Exprs results = scalarsAmong(choice->results);
    auto types = llvm::map_to_vector(results, [&](Expr result) { return valueType(builder, result->type); });
    bindAll(results, branch(emit(choice->condition), types,
                            [&](bool taken) { return emitBlock(taken ? choice->then : choice->otherwise); }));
  } else {
    emitStatementLoop(std::get<Loop>(statement));
  }
}

} // namespace onnxrule::emit
