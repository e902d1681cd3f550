#include "dsl/Kinds.h"

#include <algorithm>

namespace onnxrule::dsl {
namespace {

struct FormWords {
  std::string_view name, one, many;
};

/// In the order of Form.
constexpr FormWords words[] = {
    {"value", "a value", ""},
    {"never", "a value", ""},
    {"none", "none", ""},
    {"bool", "a bool", "bools"},
    {"int", "an integer", "integers"},
    {"float", "a float", "floats"},
    {"number", "a scalar", "scalars"},
    {"string", "a string", "strings"},
    {"list", "a list", "lists"},
    {"tuple", "a tuple", "tuples"},
    {"record", "a record", "records"},
    {"fn", "a function", "functions"},
    {"type", "an element type", "element types"},
    {"types", "a set of element types", "sets of element types"},
    {"tensor", "a tensor", "tensors"},
    {"sequence", "a sequence", "sequences"},
    {"optional", "an optional", "optionals"},
    {"map", "a map", "maps"},
    {"graph", "a graph", "graphs"},
};

bool fitsForm(const KindData &kind, Form form) {
  switch (form) {
  case Form::Unknown:
    return true;
  case Form::Scalar:
    return kind.isNumber();
  case Form::Float:
    return kind.isNumber() && !kind.is(Form::Bool);
  case Form::Bool:
  case Form::Int:
  case Form::String:
    return kind.is(form) || kind.is(Form::Scalar);
  case Form::Function:
    return kind.is(form) || kind.is(Form::Type) || kind.is(Form::Graph);
  default:
    return kind.is(form);
  }
}

} // namespace

std::string_view nameOf(Form form) { return words[size_t(form)].name; }

std::optional<Form> formNamed(std::string_view name) {
  const FormWords *found = std::ranges::find(words, name, &FormWords::name);
  return found == std::end(words) ? std::nullopt : std::optional(Form(found - words));
}

bool KindData::fits(std::string_view forms) const {
  return isOpen() || std::ranges::any_of(split(forms, '|'), [&](std::string_view name) {
           if (name.starts_with('['))
             return is(Form::List) && parts[0]->fits(name.substr(1, name.size() - 2));
           return fitsForm(*this, *formNamed(name));
         });
}

std::string describe(Kind kind) {
  std::string text(words[size_t(kind->form)].one);
  if (kind->is(Form::Tuple))
    return text + " of " + std::to_string(kind->parts.size());
  if (kind->is(Form::List) && !words[size_t(kind->parts[0]->form)].many.empty())
    return text + " of " + std::string(words[size_t(kind->parts[0]->form)].many);
  return text;
}

std::string describeForms(std::string_view forms) {
  Kinds kinds;
  std::string text;
  std::vector<std::string_view> names = split(forms, '|');
  for (const std::string_view &name : names) {
    text += &name == &names.front() ? "" : &name == &names.back() ? " or " : ", ";
    text += name == "tuple" ? "a tuple" : describe(kinds.named(name));
  }
  return text;
}

Kind Kinds::make(KindData data) {
  constexpr size_t largest = 256;
  data.size = 1;
  for (Kind part : data.parts)
    data.size += part->size;
  if (data.size > largest || data.names.size() > largest)
    return unknown();
  return &*interned.insert(std::move(data)).first;
}

Kind Kinds::named(std::string_view name) {
  return name.starts_with('[') ? listOf(named(name.substr(1, name.size() - 2))) : of(*formNamed(name));
}

Kind Kinds::ofAttribute(const Attribute &attribute) {
  Kind kind = attribute.choices.empty() ? named(nameOf(attribute.kind))
                                        : make({.form = Form::String, .names = attribute.choices, .isMarked = true});
  return attribute.isList ? listOf(kind) : kind;
}

Kind Kinds::ofPort(const Port &port) {
  // An optional operand may be given as its content.
  Kind kind = of(port.container == Container::Tensor     ? Form::Tensor
                 : port.container == Container::Sequence ? Form::Sequence
                 : port.container == Container::Map      ? Form::Map
                                                         : Form::Unknown);
  return port.isVariadic ? listOf(kind) : kind;
}

Kind Kinds::join(Kind left, Kind right) {
  if (left == right || right->is(Form::Never))
    return left;
  if (left->is(Form::Never) || left->is(Form::None))
    return right;
  if (right->is(Form::None))
    return left;
  if (left->isNumber() && right->isNumber())
    return of(left->form == right->form ? left->form : Form::Scalar);
  if (auto [first, second] = std::minmax(left->form, right->form); first == Form::Scalar && second == Form::String)
    return of(Form::Scalar);
  if (left->form != right->form || left->parts.size() != right->parts.size() || left->is(Form::Function) ||
      (left->is(Form::Record) && left->names != right->names))
    return unknown();
  KindData joined = *left;
  for (size_t i = 0; i < joined.parts.size(); ++i)
    joined.parts[i] = join(left->parts[i], right->parts[i]);
  joined.types = left->types && right->types ? left->types | right->types : 0;
  joined.isMarked = left->is(Form::Tensor);
  if (left->is(Form::String) && (left->names.empty() || right->names.empty()))
    joined.names.clear();
  else
    for (const std::string &name : right->names)
      if (!std::ranges::contains(joined.names, name))
        joined.names.push_back(name);
  return make(std::move(joined));
}

Kind Kinds::widen(Kind kind) {
  if (kind->is(Form::None) || kind->is(Form::Never) || kind->is(Form::Function))
    return unknown();
  if (kind->isNumber())
    return of(Form::Scalar);
  if (kind->is(Form::String) || kind->is(Form::Type))
    return of(kind->form);
  KindData widened = *kind;
  for (Kind &part : widened.parts)
    part = widen(part);
  return make(std::move(widened));
}

Kind Kinds::itemOf(Kind kind) {
  if (!kind->is(Form::List) && !kind->is(Form::Tuple))
    return unknown();
  Kind item = of(Form::Never);
  for (Kind part : kind->parts)
    item = join(item, part);
  return item->is(Form::None) ? unknown() : item;
}

Kind Kinds::elementwise(Kind left, Kind right) {
  if (left->is(Form::Tensor) || right->is(Form::Tensor))
    return of(Form::Tensor);
  if (left->isOpen() || right->isOpen())
    return unknown();
  if (left->is(Form::List) || right->is(Form::List))
    return listOf(
        elementwise(left->is(Form::List) ? left->parts[0] : left, right->is(Form::List) ? right->parts[0] : right));
  if (!left->isNumber() || !right->isNumber())
    return unknown();
  bool isMixed = left->form != right->form && std::min(left->form, right->form) == Form::Bool;
  return of(isMixed ? Form::Scalar : std::max(left->form, right->form));
}

Kind Kinds::withScalars(Kind kind, Form form) {
  if (kind->is(Form::List))
    return listOf(withScalars(kind->parts[0], form));
  return kind->is(Form::Tensor) ? of(Form::Tensor) : kind->isOpen() || kind->is(Form::Tuple) ? unknown() : of(form);
}

} // namespace onnxrule::dsl
