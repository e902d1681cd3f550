// Statements, and the expressions that hold code of another place.
#include "dsl/Checker.h"

#include <utility>

namespace onnxrule::dsl {

void Checker::requireGraph(const Node &node, std::string_view action) {
  if (place == Place::Element || place == Place::Update)
    error(node.label, std::string(place == Place::Element ? "an element" : "an update") + " cannot " +
                          std::string(action) + "; do that before it, with 'let'");
}

Kind Checker::checkIn(Place inner, const Node &node) {
  Place outer = std::exchange(place, inner);
  Kind kind = check(node);
  place = outer;
  return kind;
}

Kind Checker::checkCondition(const Node &node) {
  Kind kind = check(node);
  expect(kind, "bool", node, "a condition",
         kind->is(Form::List)     ? "use all(...) or any(...)"
         : kind->is(Form::Tensor) ? "read its element, as in X[]"
                                  : "");
  return kind;
}

void Checker::checkWrite(const Node &element, Kind value) {
  Kind base = check(element[0]);
  checkIndices(element);
  if (base->is(Form::List))
    error(element[0].span, "a list cannot be changed; 'replace' makes a new one");
  else if (!base->isOpen() && !(base->is(Form::Tensor) && base->isMarked))
    error(element[0].span, "only a tensor that an 'update' names can be written");
  else if (place == Place::Element || place == Place::Graph)
    error(element.span, "an element can be written only in an 'update', and not inside a reduction");
  else
    expect(value, "number|string", element, "what is written");
}

void Checker::bind(const Node &target, Kind kind) {
  if (target.is(Syntax::Index))
    return checkWrite(target, kind);
  if (target.is(Syntax::Tuple)) {
    size_t count = target.children.size();
    bool fits = kind->is(Form::Tuple) ? kind->parts.size() == count : kind->fits("list");
    if (!fits)
      error(target.span, "this takes apart a tuple of " + std::to_string(count) + ", but gets " + describe(kind));
    for (size_t i = 0; i < count; ++i)
      bind(target[i], !fits ? kinds.unknown() : kind->is(Form::Tuple) ? kind->parts[i] : kinds.itemOf(kind));
    return;
  }
  const Symbol *symbol = target.symbol;
  if (!symbol)
    return;
  if (symbol->role == Symbol::Result) {
    if (version && !version->isFaulty)
      checkResult(version->results[symbol->position], kind, target);
  } else if (symbol->declaration != &target) {
    locals[symbol] = symbol->role == Symbol::Var ? kinds.join(checkName(target), kinds.widen(kind)) : kinds.unknown();
  } else if (symbol->role == Symbol::BoundType && !expect(kind, "type", target, "a type variable")) {
    locals[symbol] = kinds.unknown();
  } else {
    locals[symbol] = symbol->role == Symbol::Var ? kinds.widen(kind) : kind;
  }
}

void Checker::checkBounds(const Node &bounds) {
  for (const Node *bound : bounds.children) {
    bool isList = (*bound)[0].is(Syntax::Spread);
    Kind extent = check((*bound)[1]);
    expect(extent, isList ? "[int]" : "int", (*bound)[1], isList ? "the bound of a '*' index" : "the bound of an index",
           extent->is(Form::List) && !isList ? "write '*' in front of the index" : "");
    bind(isList ? (*bound)[0][0] : (*bound)[0], kinds.named(isList ? "[int]" : "int"));
  }
}

Kind Checker::checkReduction(const Node &node) {
  std::string_view reducer = node.text();
  if (reducer == "tensor")
    requireGraph(node, "make a tensor");
  checkBounds(node[0]);
  Kind initial = node.optional(1) ? check(node[1]) : kinds.unknown();
  Kind term = checkIn(Place::Element, node[3]);
  if (reducer == "tensor") {
    if (!expect(term, "number|string|tuple", node[3], "a tensor's element"))
      return kinds.unknown();
    Kind tensor = kinds.of(Form::Tensor);
    return term->isOpen()          ? kinds.unknown()
           : term->is(Form::Tuple) ? kinds.tupleOf(std::vector(term->parts.size(), tensor))
                                   : tensor;
  }
  if (reducer == "reduce") {
    if (!node.optional(2))
      return kinds.unknown();
    Kind state = kinds.widen(initial), next = applyIn(Place::Element, {check(node[2]), &node[2]}, {state, term});
    if (kinds.join(state, next)->isOpen() && !state->isOpen() && !next->isOpen())
      error(node[2].span, "this gives " + describe(next) + ", but the state starts as " + describe(initial));
    return kinds.join(state, next);
  }
  std::string_view forms = reducer == "any" || reducer == "all" ? "bool" : "number";
  expect(term, forms, node[3], "a term of " + quoted(reducer));
  if (node.optional(1))
    expect(initial, forms, node[1], "the initial value");
  return kinds.named(forms);
}

Kind Checker::checkUpdate(const Node &node) {
  requireGraph(node, "update a tensor");
  for (const Node *named : node[0].children) {
    checkAs((*named)[0], "tensor|number|list", "what an update starts from");
    locals[named->symbol] = kinds.make({.form = Form::Tensor, .isMarked = true});
  }
  checkIn(Place::Update, node[1]);
  std::vector tensors(node[0].children.size(), kinds.of(Form::Tensor));
  return tensors.size() == 1 ? tensors[0] : kinds.tupleOf(std::move(tensors));
}

Kind Checker::checkStatement(const Node &node) {
  switch (node.kind) {
  case Syntax::Let:
  case Syntax::Assign:
  case Syntax::Lower:
    bind(node[0], check(node[1]));
    break;
  case Syntax::Verify:
    checkAs(node[0], "bool|[bool]", "a condition");
    checkAs(node[1], "string", "a message");
    break;
  case Syntax::Shape:
    checkAs(node[1], "[int]", "a shape");
    break;
  case Syntax::LowerElements:
    for (const Node *index : node[1].children)
      index->is(Syntax::Spread) ? bind((*index)[0], kinds.named("[int]")) : bind(*index, kinds.of(Form::Int));
    expect(checkIn(Place::Element, node[2]), "number|string", node[2], "an element");
    if (node[0].symbol && !checkName(node[0])->fits("tensor"))
      error(node[0].span, "only a result that is one tensor has elements to lower");
    break;
  case Syntax::ForEach: {
    Kind list = check(node[1]);
    expect(list, "list|tuple", node[1], "what 'for' goes through",
           list->is(Form::Int) ? "write 'k < n' or 'k in 0..n'" : "");
    bind(node[0], kinds.itemOf(list));
    check(node[2]);
    break;
  }
  case Syntax::ForRange:
    if (node.optional(0) && place != Place::Update && place != Place::Anywhere)
      error(node[0].span, "a parallel loop stands only in an 'update'");
    checkBounds(node[1]);
    check(node[2]);
    break;
  case Syntax::While:
    checkCondition(node[0]);
    check(node[1]);
    break;
  default:
    break;
  }
  return kinds.of(Form::None);
}

} // namespace onnxrule::dsl
