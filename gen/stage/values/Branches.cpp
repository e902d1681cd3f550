// `if` on a condition that may be known only at run time.
#include "gen/stage/values/Form.h"

namespace onnxrule::stage {

namespace {

/// One staged side of a run-time `if`.
struct Side {
  Side(Expr condition, Vars assigned, Thunk body)
      : condition(condition), inner(region().place, both(region().path, condition)) {
    Enter enter(inner);
    Value before = valuesOf(assigned);
    try {
      Value value = body();
      result = tuple({value, valuesOf(assigned)});
    } catch (const RuleError &error) {
      if (!error.isFailure && !error.isFromGraph)
        throw;
      emit(Verify{boolConst(false), messageIn(inner, error)});
      fault = std::current_exception();
    }
    assign(assigned, before);
  }

  /// Emits what the side does, where nothing needs its values.
  void emitGuarded() {
    if (!inner.onlyVerifies()) {
      emit(Branch{.condition = condition, .then = std::move(inner.block)});
      return;
    }
    for (Statement &statement : inner.block.statements) {
      auto &verify = std::get<Verify>(statement);
      verify.condition = either(negation(condition), verify.condition);
      if (!isTrue(verify.condition))
        emit(std::move(statement));
    }
  }

  Expr condition;
  Region inner;
  /// The block's value and the assigned `var`s, unless the side always fails.
  Value result;
  std::exception_ptr fault;
};

Expr choose(Expr condition, Expr then, Expr otherwise) {
  if (then->type == DType::Bool && isFalse(otherwise))
    return both(condition, then);
  if (then->type == DType::Bool && isTrue(then))
    return either(condition, otherwise);
  return select(condition, then, otherwise);
}

Value joinSides(Side &then, Side &otherwise) {
  if (then.fault || otherwise.fault) {
    Side &failing = then.fault ? then : otherwise;
    Side &other = then.fault ? otherwise : then;
    failing.emitGuarded();
    if (other.fault)
      std::rethrow_exception(other.fault);
    // A run only gets past this point by the other side.
    adopt(other.inner);
    return other.result;
  }

  Form form(then.result);
  form.include(otherwise.result, otherwise.inner);
  form.leave(then.inner);
  for (Side *side : {&then, &otherwise}) {
    Enter enter(side->inner);
    form.flatten(side->result, side->inner.block.yields);
  }

  if (form.hasOnlyScalars() && then.inner.onlyVerifies() && otherwise.inner.onlyVerifies()) {
    then.emitGuarded();
    otherwise.emitGuarded();
    Exprs chosen = scalarsOf(then.inner.block.yields);
    for (size_t position = 0; position < chosen.size(); ++position)
      chosen[position] =
          choose(then.condition, chosen[position], std::get<Expr>(otherwise.inner.block.yields[position]));
    return form.assemble(chosen);
  }
  Branch branch{then.condition, std::move(then.inner.block), std::move(otherwise.inner.block)};
  Value result = form.instantiate(branch.results);
  emit(std::move(branch));
  return result;
}

} // namespace

Value ifElse(Value condition, Vars assigned, Thunk then, Thunk otherwise) {
  Expr test = conditionOf(condition);
  if (isConst(test))
    return isTrue(test) ? then() : otherwise();
  Side first(test, assigned, then);
  Side second(negation(test), assigned, otherwise);
  Value joined = joinSides(first, second);
  assign(assigned, partsOf(joined)[1]);
  return partsOf(joined)[0];
}

void ifThen(Value condition, Vars assigned, Thunk then) {
  auto withoutValue = [&] {
    then();
    return none;
  };
  ifElse(condition, assigned, withoutValue, [] { return none; });
}

} // namespace onnxrule::stage
