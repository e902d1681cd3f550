// Calls of functions, built-in functions, graphs and element types.
#include "dsl/Checker.h"

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <utility>

namespace onnxrule::dsl {
namespace {

constexpr size_t unlimited = std::numeric_limits<size_t>::max();

/// How a message names what `site` calls.
std::string calleeName(const Node &site) {
  return site.is(Syntax::Name) || site.is(Syntax::Field) ? quoted(site.text()) : "this function";
}

bool satisfies(Kind kind, Kind annotation) {
  if (kind->isOpen() || annotation->isOpen() || kind->is(Form::None))
    return true;
  if (annotation->is(Form::List) || annotation->is(Form::Tuple))
    return kind->form == annotation->form && std::ranges::equal(kind->parts, annotation->parts, satisfies);
  if (annotation->isEnum() && !kind->names.empty())
    return std::ranges::find_first_of(kind->names, annotation->names) != kind->names.end();
  return kind->fits(nameOf(annotation->form));
}

} // namespace

bool Checker::checkCount(const Node &site, size_t count, size_t fewest, size_t most, std::string_view noun) {
  if (count >= fewest && count <= most)
    return true;
  std::string bound = fewest == most ? "" : count < fewest ? "at least " : "at most ";
  error(site.span, calleeName(site) + " takes " + bound + counted(count < fewest ? fewest : most, noun) +
                       ", but gets " + std::to_string(count));
  return false;
}

std::optional<Checker::Arguments> Checker::checkArguments(std::span<Node *const> nodes) {
  Arguments arguments;
  bool isOpen = false;
  for (const Node *node : nodes) {
    if (node->is(Syntax::Spread))
      checkAs((*node)[0], "list|tuple", "what follows '*'");
    else if (!node->is(Syntax::Named))
      arguments.push_back({check(*node), node});
    isOpen |= node->is(Syntax::Spread) || node->is(Syntax::Named);
  }
  return isOpen ? std::nullopt : std::optional(std::move(arguments));
}

Kind Checker::checkCall(const Node &call) {
  if (call[0].symbol && call[0].symbol->op)
    return callOperator(call, call[0].symbol->op->newest());
  Kind callee = check(call[0]);
  return apply(callee, checkArguments(call[1].children), call[0]);
}

Kind Checker::apply(Kind callee, const std::optional<Arguments> &arguments, const Node &site) {
  if (callee->is(Form::Graph)) {
    requireGraph(site, "call a graph");
    return kinds.of(Form::List);
  }
  if (callee->code)
    return callFunction(callee, arguments, site);
  if (callee->builtin && arguments)
    return callBuiltin(*callee->builtin, *arguments, site);
  if (callee->is(Form::Type) && arguments)
    return convert(callee, *arguments, site);
  if (!callee->fits("fn")) {
    bool hides = site.is(Syntax::Name) && !site.symbol->isGlobal() && database.findGlobal(site.label);
    error(site.span, describe(callee) + " cannot be called" +
                         (hides ? "; a local " + quoted(site.text()) + " hides the function of that name" : ""));
  }
  return kinds.unknown();
}

Kind Checker::applyIn(Place inner, Argument callee, const std::vector<Kind> &arguments) {
  Arguments located;
  for (Kind kind : arguments)
    located.push_back({kind, callee.node});
  Place outer = std::exchange(place, inner);
  Kind result = apply(callee.kind, located, *callee.node);
  place = outer;
  return result;
}

Kind Checker::convert(Kind type, const Arguments &arguments, const Node &site) {
  if (!checkCount(site, arguments.size(), 1, 1, "argument") ||
      !expect(arguments[0].kind, "number|string|list|tensor", *arguments[0].node, "what is converted"))
    return kinds.unknown();
  // Only a type that is named outright tells what its scalars are.
  std::string_view name = site.symbol && site.symbol->role == Symbol::ElementType ? site.text() : "";
  Form form = name.empty()                       ? Form::Scalar
              : name == "bool"                   ? Form::Bool
              : name == "string"                 ? Form::String
              : name[0] == 'i' || name[0] == 'u' ? Form::Int
                                                 : Form::Float;
  return kinds.withScalars(arguments[0].kind, form);
}

Kind Checker::annotated(const Node &type) {
  if (type.is(Syntax::UnionType)) {
    KindData choices{.form = Form::String, .isMarked = true};
    Kind member = nullptr;
    for (const Node *alternative : type.children)
      if (std::optional<std::string> choice = plainString(*alternative))
        choices.names.push_back(*choice);
      else
        member = annotated(*alternative);
    return !member ? kinds.make(std::move(choices)) : type.children.size() == 1 ? member : kinds.unknown();
  }
  std::vector<Kind> parts;
  if (!type.is(Syntax::NamedType))
    for (const Node *part : type.is(Syntax::String) ? std::span<Node *const>() : type.from(0))
      parts.push_back(annotated(*part));
  if (type.is(Syntax::ListType) || type.is(Syntax::TupleType))
    return kinds.make({type.is(Syntax::ListType) ? Form::List : Form::Tuple, std::move(parts)});
  std::vector<std::string_view> names =
      split("bool int float number string list fn type tensor sequence optional map graph value", ' ');
  if (std::ranges::count(names, type.text()) > 0)
    return kinds.named(type.text());
  // An element type or a group of attributes documents a parameter, and is not checked.
  const Symbol *symbol = database.findGlobal(type.label);
  if (!symbol || symbol->role == Symbol::Function || symbol->role == Symbol::Constant || symbol->op)
    database.diagnostics.error(type.label, "unknown type " + quoted(type.text()) + suggestion(type.text(), names));
  return kinds.unknown();
}

Kind Checker::callFunction(Kind function, const std::optional<Arguments> &arguments, const Node &site) {
  const std::vector<Node *> &parameters = (*function->code)[0].children;
  if (!arguments)
    return instantiate(function, std::vector(parameters.size(), kinds.unknown()), &site);
  size_t required = std::ranges::count_if(parameters, [](const Node *parameter) { return !parameter->optional(2); });
  if (!checkCount(site, arguments->size(), required, parameters.size(), "argument"))
    return kinds.unknown();
  std::vector<Kind> passed;
  for (auto [kind, node] : *arguments) {
    const Node &parameter = *parameters[passed.size()];
    if (parameter.optional(1) && !satisfies(kind, annotated(parameter[1]))) {
      error(node->span,
            quoted(parameter[0].span.text) + " of " + calleeName(site) + " must be " +
                std::string(parameter[1].span.text) + ", but is " +
                (kind->is(Form::String) && !kind->names.empty() ? describeChoices(kind->names) : describe(kind)));
      return kinds.unknown();
    }
    passed.push_back(kind);
  }
  return instantiate(function, passed, &site);
}

Kind Checker::instantiate(Kind function, const std::vector<Kind> &arguments, const Node *site) {
  // Bounds the work, whatever the rules hold.
  constexpr size_t mostInstances = 256;
  const Node &code = *function->code;
  std::tuple key(function, arguments, place, mayBeRandom);
  if (auto known = results.find(key); known != results.end()) {
    if (!known->second && site && place != Place::Anywhere)
      error(site->span, "this function reaches itself; rules cannot recurse");
    return known->second ? known->second : kinds.unknown();
  }
  if (++instances[&code] > mostInstances)
    return kinds.unknown();
  Kind &result = results[key];

  auto outer = std::exchange(locals, {});
  for (size_t i = 0; i < function->captured.size(); ++i)
    locals[function->captured[i]] = function->parts[i];
  if (site)
    callSites.push_back(site);
  for (size_t i = 0; const Node *parameter : code[0].children) {
    Kind kind = i < arguments.size() ? arguments[i] : check((*parameter)[2]);
    if (i++ < arguments.size() && !site && parameter->optional(2))
      check((*parameter)[2]);
    // Whatever uses an absent argument may stand in a branch that is not staged.
    if (kind->isOpen() || kind->is(Form::None))
      kind = parameter->optional(1) ? annotated((*parameter)[1]) : kinds.unknown();
    bind((*parameter)[0], kind);
  }
  Kind value = check(code[1]);
  if (site)
    callSites.pop_back();
  locals = std::move(outer);
  return result = value;
}

void Checker::checkOnItsOwn(Kind function) {
  Place outer = std::exchange(place, Place::Anywhere);
  bool wasRandom = std::exchange(mayBeRandom, true);
  instantiate(function, std::vector((*function->code)[0].children.size(), kinds.unknown()), nullptr);
  place = outer;
  mayBeRandom = wasRandom;
}

Kind Checker::closureOf(const Node &lambda) {
  KindData closure{.form = Form::Function, .code = &lambda};
  std::set<const Symbol *> seen;
  walk(lambda, [&](const Node &node) {
    if (!node.is(Syntax::Name) || !node.symbol || node.symbol->isGlobal() || !seen.insert(node.symbol).second ||
        node.symbol->declaration == &node)
      return;
    closure.captured.push_back(node.symbol);
    closure.parts.push_back(checkName(node));
  });
  Kind kind = kinds.make(std::move(closure));
  if (kind->code)
    checkOnItsOwn(kind);
  return kind;
}

Kind Checker::callBuiltin(const Builtin &builtin, const Arguments &arguments, const Node &site) {
  std::vector<std::string_view> parameters = split(builtin.parameters, ' ');
  auto isRequired = [](std::string_view parameter) { return !parameter.ends_with('?') && !parameter.ends_with("..."); };
  size_t most = builtin.parameters.ends_with("...") ? unlimited : parameters.size();
  bool fits = checkCount(site, arguments.size(), std::ranges::count_if(parameters, isRequired), most, "argument");
  for (size_t i = 0; fits && i < arguments.size(); ++i) {
    std::string_view forms = parameters[std::min(i, parameters.size() - 1)];
    forms = forms.substr(0, forms.find_first_of("?."));
    Kind kind = arguments[i].kind;
    bool servesAsList = kind->is(Form::Tuple) && kinds.listOf(kinds.itemOf(kind))->fits(forms);
    fits = servesAsList ||
           expect(kind, forms, *arguments[i].node, "argument " + std::to_string(i + 1) + " of " + quoted(builtin.name));
  }
  return fits ? builtinResult(builtin.result, arguments, site) : kinds.unknown();
}

Kind Checker::builtinResult(std::string_view result, const Arguments &arguments, const Node &site) {
  if (result.starts_with('['))
    return kinds.listOf(builtinResult(result.substr(1, result.size() - 2), arguments, site));
  if (formNamed(result))
    return kinds.named(result);
  if (result == "seed") {
    if (!mayBeRandom)
      error(site.span, "only a 'random op' can draw a seed");
    return kinds.of(Form::Int);
  }
  Kind first = arguments[0].kind, item = kinds.itemOf(first);
  if (result == "first")
    return first;
  if (result == "sequence_test")
    return first->isOpen() ? kinds.of(Form::Bool) : kinds.settled(first->is(Form::Sequence));
  if (result == "item")
    return item;
  if (result == "elementwise")
    return kinds.withScalars(
        kinds.elementwise(first, arguments.back().kind->is(Form::Type) ? first : arguments.back().kind), Form::Scalar);
  if (result == "total" || (result == "extreme" && arguments.size() == 1))
    return item->is(Form::Bool) ? kinds.of(Form::Scalar) : item->is(Form::Never) ? kinds.unknown() : item;
  if (result == "extreme") {
    for (const Argument &argument : arguments)
      first = kinds.elementwise(first, argument.kind);
    return first;
  }
  if (result == "replaced")
    return kinds.join(item, arguments[2].kind);
  if (result == "inner_item")
    return kinds.itemOf(item);
  if (result == "numbered")
    return kinds.tupleOf({kinds.of(Form::Int), item});
  if (result == "zipped") {
    std::vector<Kind> parts;
    for (const Argument &argument : arguments)
      parts.push_back(kinds.itemOf(argument.kind));
    return kinds.tupleOf(std::move(parts));
  }
  if (result == "mapped") {
    // Without a tensor among them, `map` goes through lists.
    auto isTensor = [](const Argument &argument) { return argument.kind->is(Form::Tensor); };
    bool givesTensor = std::ranges::any_of(arguments, isTensor);
    Kind element = applyIn(givesTensor ? Place::Element : place, arguments[0],
                           std::vector(arguments.size() - 1, kinds.of(Form::Scalar)));
    if (!givesTensor)
      return kinds.unknown();
    if (!expect(element, "number|string|tuple", *arguments[0].node, "what the function of 'map' gives") ||
        element->isOpen())
      return kinds.unknown();
    Kind tensor = kinds.of(Form::Tensor);
    return element->is(Form::Tuple) ? kinds.tupleOf(std::vector(element->parts.size(), tensor)) : tensor;
  }
  if (result == "order") {
    Kind index = kinds.of(Form::Int);
    expect(applyIn(Place::Element, arguments[3], {kinds.listOf(index), index, index}), "bool", *arguments[3].node,
           "what the comparison gives");
    return kinds.of(Form::Tensor);
  }
  throw std::logic_error("unknown result in the table of built-in functions: " + std::string(result));
}

} // namespace onnxrule::dsl
