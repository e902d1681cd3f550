// Operators, calls of them, rewrites and examples.
#include "dsl/Checker.h"
#include "dsl/Examples.h"

#include <algorithm>
#include <limits>

namespace onnxrule::dsl {
namespace {

/// The port that takes operand or result number `position`, or null.
const Port *portAt(const std::vector<Port> &ports, size_t position) {
  if (position < ports.size())
    return &ports[position];
  return !ports.empty() && ports.back().isVariadic ? &ports.back() : nullptr;
}

std::string_view formsOf(const Port &port) {
  switch (port.container) {
  case Container::Tensor:
    return "tensor|number|string|list";
  case Container::Sequence:
    return "sequence";
  case Container::Map:
    return "map";
  default:
    return "value";
  }
}

Port single(Port port) {
  port.isVariadic = false;
  return port;
}

const Version *calledVersion(const Node &callee) {
  return callee.symbol && !callee.symbol->op->newest().isFaulty ? &callee.symbol->op->newest() : nullptr;
}

} // namespace

Kind Checker::givenKind(const Symbol &symbol) {
  switch (symbol.role) {
  case Symbol::Opset:
  case Symbol::OutputCount:
    return kinds.of(Form::Int);
  case Symbol::Hardware:
    return kinds.make(
        {Form::Record, std::vector(6, kinds.of(Form::Int)), {"lanes", "registers", "l1", "l2", "adders", "dot_bytes"}});
  default:
    break;
  }
  if (!version || version->isFaulty)
    return kinds.unknown();
  switch (symbol.role) {
  case Symbol::Operand:
    return kinds.ofPort(version->operands[symbol.position]);
  case Symbol::Result:
    return kinds.ofPort(version->results[symbol.position]);
  case Symbol::Attribute:
    return kinds.ofAttribute(version->attributes[symbol.position]);
  case Symbol::TypeVariable:
    return kinds.make({.form = Form::Type, .types = version->typeVariables[symbol.position].types});
  case Symbol::GroupRecord: {
    KindData record{Form::Record};
    for (const Node *member : symbol.declaration->children) {
      record.names.emplace_back(member->text());
      record.parts.push_back(kinds.ofAttribute(*findNamed(version->attributes, member->text())));
    }
    return kinds.make(std::move(record));
  }
  default:
    return kinds.unknown();
  }
}

void Checker::checkAttribute(const Attribute &attribute, Kind kind, const Node &node) {
  std::string forms(nameOf(attribute.kind));
  if (attribute.isList)
    forms = "[" + forms + "]";
  else if (attribute.kind == AttributeKind::Tensor && !kind->isOpen() && kind->fits("number|string|list"))
    return;
  if (kind->is(Form::None) && !attribute.isRequired())
    return;
  if (!expect(kind, forms, node, "the attribute " + quoted(attribute.name)) || attribute.choices.empty())
    return;
  const std::vector<std::string> &given = (attribute.isList ? kinds.itemOf(kind) : kind)->names;
  if (!given.empty() && std::ranges::find_first_of(given, attribute.choices) == given.end())
    error(node.span, describeChoices(given) + " is not one of " + describeChoices(attribute.choices) +
                         suggestion(given[0], {attribute.choices.begin(), attribute.choices.end()}));
}

void Checker::checkDefault(const Attribute &attribute) {
  const Node *value = attribute.defaultValue();
  if (!value)
    return;
  Kind kind = checkIn(Place::Element, *value);
  if (kind->is(Form::None))
    return error(value->span, "write 'name?' for an attribute that may be absent");
  checkAttribute(attribute, kind, *value);
}

void Checker::checkResult(const Port &result, Kind kind, const Node &node) {
  if (result.isOptional && kind->is(Form::None))
    return;
  std::string subject = "the result " + quoted(result.name);
  if (result.isVariadic)
    expect(kind, "list|tuple", node, subject);
  else if (!kind->fits(formsOf(result)))
    expect(kind, split(formsOf(result), '|')[0], node, subject);
}

void Checker::checkVersion(const Version &checked) {
  locals.clear();
  place = Place::Graph;
  mayBeRandom = checked.isRandom;
  if (!checked.isFaulty)
    for (const Attribute &attribute : checked.attributes)
      checkDefault(attribute);
  version = &checked;
  Kind value = check(checked.body());
  version = nullptr;
  if (checked.hasStatements() || checked.isFaulty || value->isOpen())
    return;
  const std::vector<Port> &ports = checked.results;
  if (ports.size() == 1)
    return checkResult(ports[0], value, checked.body());
  if (value->is(Form::List))
    return;
  if (!value->is(Form::Tuple) || value->parts.size() != ports.size())
    return error(checked.body().span, quoted(checked.op->name) + " has " + counted(ports.size(), "result") +
                                          ", but this is " + describe(value));
  for (size_t i = 0; i < ports.size(); ++i)
    checkResult(ports[i], value->parts[i], checked.body());
}

void Checker::checkOperandCount(const Node &callee, size_t count, const Version &called) {
  size_t fewest = 0, most = called.operands.size();
  for (size_t i = 0; i < called.operands.size(); ++i)
    if (called.operands[i].isVariadic)
      most = std::numeric_limits<size_t>::max();
    else if (!called.operands[i].isOptional)
      fewest = i + 1;
  checkCount(callee, count, fewest, most, "operand");
}

void Checker::checkOperand(const Port &port, Argument argument) {
  if (argument.kind->is(Form::None) && (port.isOptional || port.isVariadic))
    return;
  std::string subject = "the operand " + quoted(port.name);
  bool listsTensors = argument.kind->is(Form::List) && argument.kind->parts[0]->is(Form::Tensor);
  if (listsTensors && port.isVariadic)
    error(argument.node->span, "a list of tensors is passed with '*' in front, as one operand each");
  else if (listsTensors || !argument.kind->fits(formsOf(port)))
    expect(argument.kind, split(formsOf(port), '|')[0], *argument.node, subject);
}

const Attribute *Checker::findAttribute(const Node &name, const Version &called) {
  const Attribute *attribute = findNamed(called.attributes, name.text());
  if (!attribute)
    error(name.label,
          quoted(called.op->name) + " has no attribute " + quoted(name.text()) +
              (findNamed(called.operands, name.text()) ? "; it is an operand in this version"
                                                       : suggestion(name.text(), namesOf(called.attributes))));
  return attribute;
}

Kind Checker::callOperator(const Node &call, const Version &called) {
  requireGraph(call[0], "call an operator");
  std::optional<Arguments> operands = checkArguments(call[1].children);
  // An attribute before the `;` is reported already.
  bool isMisplaced = std::ranges::count(call[1].children, Syntax::Named, &Node::kind) > 0;
  if (called.isFaulty || isMisplaced)
    return kinds.unknown();
  if (operands) {
    checkOperandCount(call[0], operands->size(), called);
    for (size_t i = 0; i < operands->size() && portAt(called.operands, i); ++i)
      checkOperand(*portAt(called.operands, i), (*operands)[i]);
  }

  std::set<std::string_view> given;
  bool mayGiveAll = false;
  for (const Node *argument : call[2].children) {
    if (argument->is(Syntax::Fields)) {
      Kind record = checkAs((*argument)[0], "record", "what follows '..'");
      given.insert(record->names.begin(), record->names.end());
      mayGiveAll |= record->isOpen();
    } else if (argument->text() == "output_count") {
      checkAs((*argument)[0], "int", "'output_count'");
    } else if (Kind kind = check((*argument)[0]); const Attribute *attribute = findAttribute(*argument, called)) {
      given.insert(attribute->name);
      checkAttribute(*attribute, kind, (*argument)[0]);
    } else {
      mayGiveAll = true;
    }
  }
  for (const Attribute &attribute : called.attributes)
    if (attribute.isRequired() && !mayGiveAll && !given.contains(attribute.name))
      error(call[0].span, quoted(called.op->name) + " needs the attribute " + quoted(attribute.name));

  std::vector<Kind> parts;
  for (const Port &result : called.results)
    parts.push_back(kinds.ofPort(result));
  if (parts.size() == 1)
    return parts[0];
  return called.results.back().isVariadic ? kinds.unknown() : kinds.tupleOf(std::move(parts));
}

void Checker::checkPattern(const Node &pattern) {
  const Version *called = calledVersion(pattern[3]);
  auto bindName = [&](const Node *name, Kind kind) {
    if (name && name->symbol)
      locals[name->symbol] = kind;
  };
  if (called)
    bindName(pattern.optional(1), kinds.ofPort(single(called->results[0])));
  bool takesRest = false;
  for (size_t i = 0; const Node *operand : pattern[4].children) {
    if (takesRest)
      error(operand->span, "nothing can follow a pattern that takes the rest");
    const Port *port = called ? portAt(called->operands, i++) : nullptr;
    if (operand->is(Syntax::CallPattern)) {
      checkPattern(*operand);
      continue;
    }
    takesRest = operand->optional(2) && (*operand)[2].text() == "...";
    Kind kind = port ? kinds.ofPort(single(*port)) : kinds.unknown();
    bindName(&(*operand)[1], takesRest ? kinds.of(Form::List) : kind);
  }
  if (!called)
    return;
  if (!takesRest)
    checkOperandCount(pattern[3], pattern[4].children.size(), *called);
  for (const Node *named : pattern[5].children) {
    const Attribute *attribute = named->is(Syntax::Fields) ? nullptr : findAttribute(*named, *called);
    if (!attribute)
      continue;
    if (named->optional(0))
      checkAttribute(*attribute, check((*named)[0]), (*named)[0]);
    bindName(named->optional(1) ? named->optional(1) : named, kinds.ofAttribute(*attribute));
  }
}

void Checker::checkRewrite(const Node &rewrite) {
  locals.clear();
  place = Place::Graph;
  mayBeRandom = false;
  checkPattern(rewrite[0]);
  if (rewrite.optional(1))
    checkCondition(rewrite[1]);
  checkAs(rewrite[2], "tensor|number|list|tuple|sequence|optional|map", "the right side of a rewrite");
}

void Checker::checkExample(const Node &example, const Version *enclosing) {
  locals.clear();
  place = Place::Graph;
  size_t errors = database.diagnostics.count();
  const Node &call = example[0];
  if (call.is(Syntax::Call) && call[0].symbol && call[0].symbol->op)
    callOperator(call, exampleVersion(*call[0].symbol->op, enclosing));
  check(example[1]);
  try {
    if (database.diagnostics.count() == errors)
      evaluateExample(example, enclosing);
  } catch (const Remark &mistake) {
    if (!mistake.message.empty())
      error(mistake.span, mistake.message);
  }
}

} // namespace onnxrule::dsl
