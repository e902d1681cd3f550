#include "dsl/Checker.h"

#include <algorithm>
#include <utility>

namespace onnxrule::dsl {
namespace {

bool isOneOf(std::string_view word, std::string_view words) { return std::ranges::count(split(words, ' '), word) > 0; }

bool areComparable(Kind left, Kind right) {
  auto fitsBoth = [&](std::string_view forms) { return left->fits(forms) && right->fits(forms); };
  return left->isOpen() || right->isOpen() || left->is(Form::None) || right->is(Form::None) ||
         left->form == right->form || fitsBoth("number") || fitsBoth("string") || fitsBoth("list|tuple") ||
         left->is(Form::Tensor) || right->is(Form::Tensor);
}

} // namespace

Kind Checker::check(const Node &node) {
  // Calls of calls could otherwise exhaust the stack.
  constexpr size_t deepest = 1000;
  if (nesting > deepest)
    return kinds.unknown();
  ++nesting;
  Kind kind = node.kind < Syntax::Integer ? checkStatement(node) : checkExpression(node);
  --nesting;
  return kind;
}

Kind Checker::checkName(const Node &name) {
  if (!name.symbol)
    return kinds.unknown();
  const Symbol &symbol = *name.symbol;
  switch (symbol.role) {
  case Symbol::ElementType:
  case Symbol::TypeSet:
    return kinds.make({.form = symbol.role == Symbol::TypeSet ? Form::TypeSet : Form::Type, .types = symbol.types});
  case Symbol::Builtin:
    return kinds.make({.form = Form::Function, .builtin = &builtins()[symbol.position]});
  case Symbol::Function:
    return kinds.make({.form = Form::Function, .code = symbol.declaration});
  case Symbol::Constant:
    if (!constants.contains(&symbol))
      constants[&symbol] = checkIn(Place::Anywhere, (*symbol.declaration)[0]);
    return constants[&symbol];
  default:
    auto local = locals.find(&symbol);
    return local != locals.end() ? local->second : givenKind(symbol);
  }
}

/// A List or a Tuple.
Kind Checker::checkSequence(const Node &node) {
  std::vector<Kind> parts;
  Kind item = kinds.of(Form::Never);
  bool hasSpread = false;
  for (const Node *child : node.children) {
    bool isSpread = child->is(Syntax::Spread);
    parts.push_back(isSpread ? kinds.itemOf(checkAs((*child)[0], "list|tuple", "what follows '*'")) : check(*child));
    item = kinds.join(item, parts.back());
    hasSpread |= isSpread;
  }
  if (node.is(Syntax::List))
    return kinds.listOf(item->is(Form::None) ? kinds.unknown() : item);
  for (Kind &part : parts)
    part = part->is(Form::None) ? kinds.unknown() : part;
  return hasSpread ? kinds.unknown() : kinds.tupleOf(std::move(parts));
}

Kind Checker::checkUnary(const Node &node) {
  std::string subject = "the operand of " + quoted(node.text());
  if (node.text() == "not") {
    Kind operand = checkAs(node[0], "bool|[bool]|tensor", subject);
    bool isSettled = operand->is(Form::Bool) && !operand->names.empty();
    return isSettled ? kinds.settled(operand == kinds.settled(false)) : kinds.withScalars(operand, Form::Bool);
  }
  Kind operand = checkAs(node[0], node.text() == "~" ? "int|bool|list|tensor" : "number|list|tensor", subject);
  return kinds.elementwise(operand, operand);
}

Kind Checker::checkArithmetic(const Node &node, Kind left, Kind right) {
  std::string_view op = node.text();
  auto isType = [](Kind kind) { return kind->is(Form::Type) || kind->is(Form::TypeSet); };
  if (op == "|" && (isType(left) || isType(right)) && left->fits("type|types") && right->fits("type|types"))
    return kinds.make({.form = Form::TypeSet, .types = left->types && right->types ? left->types | right->types : 0});
  std::string_view forms = isOneOf(op, "| ^ & << >>") ? "int|bool|list|tensor" : "number|list|tensor";
  std::string subject = "an operand of " + quoted(op);
  auto fits = [&](Kind kind, const Node &operand) {
    return kind->is(Form::Tuple) ||
           expect(kind, forms, operand, subject, op == "+" && kind->is(Form::String) ? "'++' joins strings" : "");
  };
  return fits(left, node[0]) && fits(right, node[1]) ? kinds.elementwise(left, right) : kinds.unknown();
}

Kind Checker::checkBinary(const Node &node) {
  std::string_view op = node.text();
  if (op == "and" || op == "or") {
    std::string subject = "an operand of " + quoted(op);
    Kind left = checkAs(node[0], "bool|[bool]|tensor", subject);
    if (left == kinds.settled(op == "or"))
      return left;
    return kinds.withScalars(kinds.elementwise(left, checkAs(node[1], "bool|[bool]|tensor", subject)), Form::Bool);
  }
  if (op == "..") {
    checkAs(node[0], "int", "the start of a range");
    checkAs(node[1], "int", "the end of a range");
    return kinds.named("[int]");
  }
  Kind left = op == "??" && node[0].is(Syntax::Index) ? checkIndex(node[0], true) : check(node[0]);
  Kind right = check(node[1]);
  if (op == "??")
    return kinds.join(left, right);
  if (op != "++")
    return checkArithmetic(node, left, right);
  auto fits = [&](Kind kind, std::string_view forms, const Node &operand) {
    return expect(kind, forms, operand, "an operand of '++'", kind->isNumber() ? "put a single item in [ ]" : "");
  };
  if (left->is(Form::Tensor) || (right->is(Form::Tensor) && !left->is(Form::List)))
    return kinds.of(Form::Tensor);
  bool joinsLists = left->is(Form::List) || right->is(Form::List);
  std::string_view forms = joinsLists ? "list" : left->is(Form::String) ? "string" : "list|string";
  if (left->is(Form::Tuple) || right->is(Form::Tuple) || !fits(left, forms, node[0]) || !fits(right, forms, node[1]))
    return kinds.unknown();
  if (joinsLists)
    return kinds.listOf(kinds.join(kinds.itemOf(left), kinds.itemOf(right)));
  return left->isOpen() || right->isOpen() ? kinds.unknown() : kinds.of(Form::String);
}

void Checker::checkEquality(Argument left, Argument right) {
  noteChoice(*left.node, right.kind);
  noteChoice(*right.node, left.kind);
  if (!areComparable(left.kind, right.kind))
    error(right.node->span, describe(left.kind) + " cannot be compared with " + describe(right.kind) +
                                (right.kind->is(Form::TypeSet) ? "; 'in' tests for a set" : ""));
}

Kind Checker::checkComparison(const Node &node) {
  Argument left{check(node[0]), &node[0]};
  Kind result = kinds.of(Form::Bool);
  for (size_t link = 1; link < node.children.size(); link += 2) {
    std::string_view op = node[link].text();
    Argument right{check(node[link + 1]), &node[link + 1]};
    if (op == "==" || op == "!=") {
      checkEquality(left, right);
      auto mayBeTensor = [](Kind kind) { return kind->is(Form::Tensor) || kind->isOpen(); };
      if ((mayBeTensor(left.kind) || mayBeTensor(right.kind)) && !left.kind->is(Form::None) &&
          !right.kind->is(Form::None))
        result = kinds.unknown();
    } else if (op.ends_with("in")) {
      expect(right.kind, "list|tuple|string|types|type", *right.node, "what follows 'in'");
      if (right.kind->is(Form::TypeSet))
        expect(left.kind, "type", *left.node, "what is tested against a set of types", "'.type' gives a value's type");
      if (right.node->is(Syntax::List) || right.node->is(Syntax::Tuple))
        for (const Node *item : right.node->children)
          noteChoice(*item, left.kind);
    } else {
      std::string subject = "an operand of " + quoted(op);
      bool fits = expect(left.kind, "number|string|list|tensor", *left.node, subject) &&
                  expect(right.kind, "number|string|list|tensor", *right.node, subject);
      Kind compared = kinds.withScalars(kinds.elementwise(left.kind, right.kind), Form::Bool);
      result = fits ? kinds.elementwise(result, compared) : kinds.unknown();
    }
    left = right;
  }
  return result;
}

void Checker::checkIndices(const Node &index) {
  for (const Node *position : index.from(1)) {
    if (position->is(Syntax::Spread)) {
      checkAs((*position)[0], "[int]|tuple", "what follows '*' in an index");
      continue;
    }
    Kind kind = check(*position);
    expect(kind, "int", *position, "an index",
           kind->is(Form::List)    ? "write '*' in front of a list"
           : kind->is(Form::Float) ? "convert it with i64(...)"
                                   : "");
  }
}

Kind Checker::checkIndex(const Node &node, bool hasFallback) {
  Kind base = check(node[0]);
  checkIndices(node);
  if (base->isOpen() || (hasFallback && base->is(Form::None)))
    return kinds.unknown();
  if (base->is(Form::Tensor))
    return kinds.of(Form::Scalar);
  if (base->is(Form::Scalar) || !base->fits("list|tuple|sequence|string")) {
    error(node[0].span, describe(base) + " cannot be indexed");
    return kinds.unknown();
  }
  if (node.children.size() != 2) {
    error(node.span, describe(base) + " takes one index");
    return kinds.unknown();
  }
  if (base->is(Form::Sequence) || base->is(Form::String))
    return kinds.of(base->is(Form::String) ? Form::String : Form::Unknown); // A sequence holds tensors or maps.
  if (!base->is(Form::Tuple) || !node[1].is(Syntax::Integer))
    return kinds.itemOf(base);
  if (uint64_t position = integerValue(node[1]).value_or(0); position < base->parts.size())
    return base->parts[position];
  error(node[1].span, "this index is past the end of " + describe(base));
  return kinds.unknown();
}

Kind Checker::checkField(const Node &node) {
  Kind base = check(node[0]);
  if (base->isOpen())
    return kinds.unknown();
  std::vector<std::string_view> names;
  for (size_t i = 0; base->is(Form::Record) && i < base->names.size(); ++i)
    if (names.emplace_back(base->names[i]) == node.text())
      return base->parts[i];
  for (const BuiltinField &field : builtinFields())
    if (base->fits(field.owner) && names.emplace_back(field.name) == node.text())
      return kinds.named(field.result);
  std::string advice = suggestion(node.text(), names);
  for (size_t i = 0, count = advice.empty() ? names.size() : 0; i < count; ++i)
    advice += (i == 0 ? "; it has " : ", ") + quoted(names[i]);
  error(node.label, describe(base) + " has no field " + quoted(node.text()) + advice);
  return kinds.unknown();
}

void Checker::checkExhaustive(const Node &match, Kind subject, const std::vector<Kind> &cases) {
  std::string missing;
  if (subject->isEnum()) {
    std::vector<std::string> choices = subject->names;
    for (Kind alternative : cases)
      for (const std::string &name : alternative->names)
        std::erase(choices, name);
    missing = describeChoices(choices);
  } else if (subject->is(Form::Type) && subject->types) {
    TypeMask types = subject->types;
    for (Kind alternative : cases)
      types &= ~alternative->types;
    missing = describeTypes(types);
  } else if (subject->is(Form::Bool)) {
    missing = cases.size() < 2 ? "both true and false" : "";
  } else if (subject->is(Form::Int) || subject->is(Form::Float) ||
             (subject->is(Form::String) && subject->names.empty())) {
    missing = "the other values; add '_ =>'";
  }
  if (!missing.empty() && !std::ranges::any_of(cases, &KindData::isOpen))
    error(match[0].span, "this 'match' does not cover " + missing);
}

Kind Checker::checkMatch(const Node &node) {
  Kind subject = checkAs(node[0], "number|string|type|list|tuple", "the subject of 'match'");
  Kind result = kinds.of(Form::Never);
  std::vector<Kind> cases;
  std::set<std::string_view> seen;
  for (const Node *arm : node.from(1)) {
    for (const Node *alternative : (*arm)[0].children) {
      if (seen.contains("_") || !seen.insert(alternative->span.text).second)
        error(alternative->span, "an earlier case already covers this one");
      cases.push_back(check(*alternative));
      if (!cases.back()->is(Form::TypeSet) || !subject->fits("type"))
        checkEquality({subject, &node[0]}, {cases.back(), alternative});
    }
    result = kinds.join(result, check((*arm)[1]));
  }
  checkExhaustive(node, subject, cases);
  return result;
}

Kind Checker::checkExpression(const Node &node) {
  switch (node.kind) {
  case Syntax::Integer:
    return kinds.of(Form::Int);
  case Syntax::Float:
    return kinds.of(Form::Float);
  case Syntax::Bool:
    return kinds.of(Form::Bool);
  case Syntax::None:
    return kinds.of(Form::None);
  case Syntax::String:
    if (std::optional<std::string> text = plainString(node))
      return kinds.make({.form = Form::String, .names = {*text}});
    for (const Node *part : node.children)
      check(*part);
    return kinds.of(Form::String);
  case Syntax::Name:
    return checkName(node);
  case Syntax::List:
  case Syntax::Tuple:
    return checkSequence(node);
  case Syntax::Comprehension: {
    for (const Node *clause : node.from(1)) {
      bind((*clause)[0], kinds.itemOf(checkAs((*clause)[1], "list|tuple", "what 'for' goes through")));
      if (clause->optional(2))
        checkCondition((*clause)[2]);
    }
    return kinds.listOf(check(node[0]));
  }
  case Syntax::Record: {
    KindData record{Form::Record};
    for (const Node *field : node.children) {
      Kind kind = check((*field)[0]);
      record.names.emplace_back(field->text());
      record.parts.push_back(kind->is(Form::None) ? kinds.unknown() : kind);
    }
    return kinds.make(std::move(record));
  }
  case Syntax::Lambda:
    return closureOf(node);
  case Syntax::Block: {
    Kind last = kinds.of(Form::None);
    for (const Node *statement : node.children)
      last = check(*statement);
    return last;
  }
  case Syntax::If: {
    Kind condition = checkCondition(node[0]), never = kinds.of(Form::Never);
    Kind then = condition == kinds.settled(false) ? never : check(node[1]);
    if (!node.optional(2))
      return kinds.of(Form::None);
    return kinds.join(then, condition == kinds.settled(true) ? never : check(node[2]));
  }
  case Syntax::Match:
    return checkMatch(node);
  case Syntax::Unary:
    return checkUnary(node);
  case Syntax::Binary:
    return checkBinary(node);
  case Syntax::Comparison:
    return checkComparison(node);
  case Syntax::Call:
    return checkCall(node);
  case Syntax::Index:
    return checkIndex(node, false);
  case Syntax::Slice: {
    Kind base = check(node[0]);
    for (const Node *bound : node.from(1))
      if (bound)
        checkAs(*bound, "int", "the bound of a slice");
    if (base->is(Form::Tuple) || !expect(base, "list|string", node[0], "what is sliced"))
      return kinds.unknown();
    return base->is(Form::String) ? kinds.of(Form::String) : base;
  }
  case Syntax::Field:
    return checkField(node);
  case Syntax::Reduction:
    return checkReduction(node);
  case Syntax::Update:
    return checkUpdate(node);
  default:
    return kinds.unknown();
  }
}

} // namespace onnxrule::dsl
