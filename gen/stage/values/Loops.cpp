// Run-time loops and reductions. Each becomes an expression where it can, and a statement where it must.
#include "gen/stage/values/Form.h"
#include "gen/stage/values/Tensors.h"

#include <algorithm>
#include <cmath>

namespace onnxrule::stage {

namespace {

/// A body is staged until its carried values settle, so the work doubles with each level.
constexpr int deepestGraphLoop = 12;

/// Keeps a nest from running where its path does not hold. In a graph, it stands inside a Branch anyway.
Binders loopBinders(Items extents) {
  Expr gate = region().place == Place::Graph ? boolConst(true) : region().path;
  return {extents, [&](Expr extent) {
            return select(std::exchange(gate, boolConst(true)), maximum(resolve(extent), intConst(0)), intConst(0));
          }};
}

Expr runsAtAll(ExprSpan indices) {
  Expr result = boolConst(true);
  for (Expr index : indices)
    result = both(result, lessThan(intConst(0), extentOf(index)));
  return result;
}

class LoopBuilder {
public:
  LoopBuilder(Exprs indices, Place place)
      : indices(std::move(indices)), body(place, place == Place::Graph ? boolConst(true) : region().path) {}

  /// Runs `stage` in the body. If that always fails, makes it a failure to enter the loop, and gives false.
  bool tryInBody(Expr enters, const std::function<void()> &stage) {
    try {
      Enter enter(body);
      stage();
      return true;
    } catch (const RuleError &error) {
      if (!error.isFailure || isTrue(enters))
        throw;
      if (!isFalse(enters))
        emit(Verify{negation(enters), plainMessage(render(error.message))});
      return false;
    }
  }

  /// Stages `step` again and again until one form covers the carried value before and after it. Gives the final value.
  Value run(Value initial, Expr enters, Callback<Value> step) {
    Form form(initial);
    form.loosen();
    bool isSettled = false;
    auto stageStep = [&] {
      Region attempt;
      {
        Enter enter(attempt);
        carried.clear();
        state = form.instantiate(carried);
        Value next = step(state);
        isSettled = !form.include(next, body);
        form.limitRanks();
        if (!isSettled)
          return;
        form.flatten(next, body.block.yields);
      }
      adopt(attempt);
    };
    // The first attempt stands for the first iteration, so if it fails, the loop fails whenever it is entered.
    if (!tryInBody(enters, stageStep))
      return initial;
    while (!isSettled) {
      Enter enter(body);
      stageStep();
    }

    Operands start;
    form.flatten(initial, start);
    if (body.place == Place::Element && body.onlyVerifies())
      return buildExpression(form, scalarsOf(start));
    return buildStatement(form, std::move(start));
  }

  Exprs indices;
  Region body;
  /// Set by the step of a `while`, over the carried values.
  Expr condition = nullptr;
  bool isParallel = false;
  bool isReduction = false;

private:
  Value buildExpression(const Form &form, Exprs start) {
    LoopView loop{indices, condition, scalarsOf(carried), std::move(start), scalarsOf(body.block.yields)};
    // The checks ride on a carried value of their own, which is needed even if no other is.
    bool hasChecks = !body.block.statements.empty();
    if (hasChecks) {
      loop.carried.push_back(newVar(DType::Bool, "checked"));
      loop.initial.push_back(boolConst(true));
      loop.next.push_back(withChecks(body, loop.carried.back()));
    }
    Exprs results = makeLoop(std::move(loop), isReduction);
    if (hasChecks && !isTrue(results.back()))
      emit(Verify{results.back(), forRun(plainMessage("a check in a loop failed"))});
    for (Expr &result : results)
      result = computeOnce(result);
    return form.assemble(results);
  }

  /// Outside an element, a loop's result may be used many times, so it is not left as an expression.
  static Expr computeOnce(Expr result) {
    if (!result->hasLoop || region().place == Place::Element)
      return result;
    if (region().place == Place::Update)
      return evaluateNow(result, "result");
    Expr element = load(tensorOf(toTensor(scalar(result))), {});
    return element->hasLoop ? evaluateNow(element, "result") : element;
  }

  Value buildStatement(const Form &form, Operands start) {
    Loop loop{.condition = condition, .carried = carried, .body = std::move(body.block)};
    for (size_t level = indices.size(); level-- > 0;) {
      loop.index = indices[level];
      loop.isParallel = isParallel && carried.empty();
      if (level == 0)
        break;
      Loop outer;
      state = form.instantiate(outer.carried);
      loop.initial = outer.carried;
      outer.body.yields = loop.carried;
      outer.body.statements.emplace_back(std::move(loop));
      loop = std::move(outer);
    }
    loop.initial = std::move(start);
    emit(std::move(loop));
    return state;
  }

  Operands carried;
  Value state;
};

struct GraphLoopDepth : Scoped<int> {
  GraphLoopDepth()
      : Scoped(context().graphLoopDepth, context().graphLoopDepth + (region().place == Place::Graph ? 1 : 0)) {
    if (context().graphLoopDepth > deepestGraphLoop)
      reject("loops are nested more than " + std::to_string(deepestGraphLoop) + " deep");
  }
};

void countedLoop(Items extents, Vars assigned, Body body, bool isParallel) {
  Binders binders = loopBinders(extents);
  if (binders.indices.empty()) {
    body(argsOf(binders.values));
    return;
  }
  GraphLoopDepth depth;
  LoopBuilder loop(binders.indices, region().place);
  loop.isParallel = isParallel && region().place == Place::Update;
  assign(assigned, loop.run(valuesOf(assigned), runsAtAll(binders.indices), [&](Value state) {
    assign(assigned, state);
    body(argsOf(binders.values));
    return valuesOf(assigned);
  }));
}

/// Puts the term's checks on its first scalar, so that the step stays `carried <op> term`.
Value attachChecks(Region &body, Value term) {
  if (body.block.statements.empty() || !body.onlyVerifies() || !term.is(Kind::Scalar))
    return term;
  return scalarOfType(withChecks(body, exprOf(term)), scalarTypeOf(term));
}

/// `start` gives the initial value for a term, which is `none` if there can be no term.
Value reduction(Items extents, Body term, Callback<Value> start, Callback<Value, Value> combine) {
  Binders binders = loopBinders(extents);
  if (binders.indices.empty()) {
    Value only = term(argsOf(binders.values));
    return combine(start(only), only);
  }
  LoopBuilder loop(binders.indices, Place::Element);
  loop.isReduction = true;
  Expr enters = runsAtAll(binders.indices);
  Value item;
  if (!loop.tryInBody(enters, [&] { item = attachChecks(region(), term(argsOf(binders.values))); }))
    return start(none);
  return loop.run(start(item), enters, [&](Value state) { return combine(state, item); });
}

Value identityOf(Reducer reducer, Value term) {
  switch (reducer) {
  case Reducer::Sum:
    return integer(0);
  case Reducer::Product:
    return integer(1);
  case Reducer::Any:
  case Reducer::All:
    return boolean(reducer == Reducer::All);
  case Reducer::Max:
  case Reducer::Min:
    break;
  }
  ScalarType type = term.isNone() ? ScalarType{DType::F64, true} : scalarTypeOf(term);
  return scalarOfType(exprOf(field(elementType(type.type), reducer == Reducer::Max ? "lowest" : "highest")), type);
}

} // namespace

void forLoop(Items extents, Vars assigned, Body body) { countedLoop(extents, assigned, body, false); }
void parallelFor(Items extents, Vars assigned, Body body) { countedLoop(extents, assigned, body, true); }

void whileLoop(Vars assigned, Thunk condition, Thunk body) {
  GraphLoopDepth depth;
  Expr gate = region().place == Place::Graph ? boolConst(true) : region().path;
  Expr enters = conditionOf(condition());
  // In a graph, even a body that never runs says what types and shapes it would give.
  if (isFalse(enters) && region().place != Place::Graph)
    return;

  // The condition is carried, because it may need statements, and a loop's own condition can have none.
  LoopBuilder loop({}, region().place);
  Value last = loop.run(tuple({scalar(both(gate, enters)), valuesOf(assigned)}), enters, [&](Value state) {
    loop.condition = exprOf(partsOf(state)[0]);
    assign(assigned, partsOf(state)[1]);
    body();
    Value goesOn = scalar(conditionOf(condition()));
    return tuple({goesOn, valuesOf(assigned)});
  });
  assign(assigned, partsOf(last)[1]);
}

Value reduce(Reducer reducer, Items extents, Value initial, Body term) {
  static constexpr std::array operations = {Op::Add, Op::Mul, Op::Max, Op::Min, Op::Or, Op::And};
  auto start = [&](Value item) {
    if (!initial.isNone())
      return initial;
    return lift({&item, 1}, [&](Args scalars) { return identityOf(reducer, scalars[0]); });
  };
  return reduction(extents, term, start, [&](Value state, Value item) {
    return elementwise(operations[static_cast<size_t>(reducer)], state, item);
  });
}

Value reduceWith(Value combiner, Items extents, Value initial, Body term) {
  return reduction(
      extents, term, [&](Value) { return initial; },
      [&](Value state, Value item) { return call(combiner, {state, item}); });
}

} // namespace onnxrule::stage
