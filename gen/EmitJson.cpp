// The database as JSON. docs/onnxgen.md describes the format.
#include "dsl/Examples.h"
#include "gen/Emitters.h"

#include <cmath>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/JSON.h>

namespace onnxrule::gen {
namespace {

using dsl::ExampleValue;
using dsl::Node;
using llvm::json::Array;
using llvm::json::Object;
using Json = llvm::json::Value;

Json text(std::string_view value) {
  return llvm::json::isUTF8(value) ? std::string(value) : llvm::json::fixUTF8(value);
}

template <typename Items, typename Convert> Array arrayOf(const Items &items, Convert convert) {
  Array array;
  for (const auto &item : items)
    array.push_back(convert(item));
  return array;
}

Object located(const Node &node, Object object) {
  object["file"] = text(node.span.file->path);
  object["line"] = node.span.line();
  object["doc"] = text(node.span.documentation());
  return object;
}

Json scalar(const ExampleValue &value) {
  if (const auto *string = std::get_if<std::string>(&value.scalar))
    return text(*string);
  const auto *number = std::get_if<double>(&value.scalar);
  // Readers would take -0 for an integer, and lose its sign.
  if (number && *number == 0 && std::signbit(*number))
    return "-0.0";
  if (number && !std::isfinite(*number))
    return std::isnan(*number) ? "nan" : *number > 0 ? "inf" : "-inf";
  return std::visit([](const auto &alternative) { return Json(alternative); }, value.scalar);
}

/// The elements from `next` on, as nested lists of shape `dims`.
Json nested(std::span<const int64_t> dims, const ExampleValue *&next) {
  if (dims.empty())
    return scalar(*next++);
  Array rows;
  for (int64_t i = 0; i < dims[0]; ++i)
    rows.push_back(nested(dims.subspan(1), next));
  return rows;
}

Json exampleValue(const ExampleValue &value);

Object callOf(const ExampleValue &call) {
  const dsl::Version &version = *call.version;
  Object attributes;
  for (const ExampleValue &value : call.attributes)
    attributes[std::string(value.name)] = exampleValue(value);
  return Object{{"kind", "call"},
                {"domain", version.op->domain},
                {"operator", text(version.op->name)},
                {"since", version.since},
                {"until", version.until},
                {"operands", arrayOf(call.items, exampleValue)},
                {"attributes", std::move(attributes)}};
}

Json exampleValue(const ExampleValue &value) {
  switch (value.form) {
  case ExampleValue::None:
    return nullptr;
  case ExampleValue::Scalar:
    return scalar(value);
  case ExampleValue::Type:
    return Object{{"kind", "type"}, {"type", text(value.type)}};
  case ExampleValue::List:
  case ExampleValue::Tuple:
    return arrayOf(value.items, exampleValue);
  case ExampleValue::Tensor: {
    const ExampleValue *next = value.items.data();
    return Object{{"kind", "tensor"},
                  {"type", text(value.elementType())},
                  {"typed", !value.type.empty()},
                  {"shape", value.shape},
                  {"values", value.items.empty() ? Array() : nested(value.shape, next)}};
  }
  case ExampleValue::Sequence:
    return Object{{"kind", "sequence"}, {"type", text(value.type)}, {"items", arrayOf(value.items, exampleValue)}};
  case ExampleValue::Optional:
    return Object{{"kind", "optional"}, {"value", exampleValue(value.items[0])}};
  case ExampleValue::Call:
    return callOf(value);
  }
  return nullptr;
}

Json exampleOf(const dsl::Example &example) {
  Object object = located(*example.node, callOf(example.call));
  object["text"] = text(example.node->span.text);
  if (example.failure)
    object["fails"] = text(*example.failure);
  else
    object["expected"] = arrayOf(example.expected, exampleValue);
  return object;
}

Json typeNames(dsl::TypeMask types) {
  Array names;
  for (const dsl::ElementType &type : dsl::elementTypes())
    if (types & type.mask())
      names.push_back(text(type.name));
  return names;
}

Json portOf(const dsl::Port &port) {
  return Object{{"name", text(port.name)},
                {"type", text(port.typeText())},
                {"element_types", typeNames(port.element.types)},
                {"optional", port.isOptional},
                {"variadic", port.isVariadic},
                {"promote", port.isPromoted},
                {"doc", text(port.node->span.documentation())}};
}

Json attributeOf(const dsl::Attribute &attribute) {
  const Node *value = attribute.defaultValue();
  return Object{{"name", text(attribute.name)},
                {"kind", text(dsl::nameOf(attribute.kind))},
                {"list", attribute.isList},
                {"required", attribute.isRequired()},
                {"choices", arrayOf(attribute.choices, text)},
                {"default", value ? text(value->span.text) : nullptr},
                {"doc", text(attribute.node->span.documentation())}};
}

Json versionOf(const dsl::Version *version) {
  Object variables;
  for (const dsl::TypeVariable &variable : version->typeVariables)
    variables[std::string(variable.name)] = typeNames(variable.types);
  return located(*version->node,
                 Object{{"since", version->since},
                        {"until", version->until},
                        {"last_line", version->node->span.file->lineOf(&version->node->span.text.back())},
                        {"random", version->isRandom},
                        {"signature", text(version->signature())},
                        {"type_variables", std::move(variables)},
                        {"operands", arrayOf(version->operands, portOf)},
                        {"attributes", arrayOf(version->attributes, attributeOf)},
                        {"results", arrayOf(version->results, portOf)}});
}

Json operatorOf(const dsl::Operator &op) {
  return Object{{"domain", op.domain},
                {"name", text(op.name)},
                {"internal", op.newest().isInternal},
                {"versions", arrayOf(op.versions, versionOf)}};
}

Json patternOf(const Node *pattern) {
  const Node &node = *pattern;
  if (node.is(dsl::Syntax::OperandPattern))
    return Object{{"name", node[1].isWildcard() ? nullptr : text(node[1].text())},
                  {"known", node.optional(0) != nullptr},
                  {"optional", node.optional(2) && node[2].text() == "?"},
                  {"variadic", node.optional(2) && node[2].text() == "..."}};
  Object required;
  for (const Node *attribute : node[5].children)
    if (attribute->is(dsl::Syntax::AttributePattern) && attribute->optional(0))
      if (std::optional<ExampleValue> value = dsl::evaluateLiteral((*attribute)[0]))
        required[std::string(attribute->text())] = exampleValue(*value);
  return Object{{"name", node.optional(1) ? text(node[1].text()) : nullptr},
                {"domain", node[3].symbol->op->domain},
                {"operator", text(node[3].text())},
                {"operands", arrayOf(node[4].children, patternOf)},
                {"attributes", std::move(required)}};
}

/// The numbers that `code` holds, and the functions and constants that it reaches.
void collectNumbers(const Node &code, std::set<const Node *> &seen, std::set<double> &numbers) {
  dsl::walk(code, [&](const Node &node) {
    if (node.is(dsl::Syntax::Integer) || node.is(dsl::Syntax::Float))
      if (double number = node.is(dsl::Syntax::Float) ? *dsl::floatValue(node) : double(*dsl::integerValue(node));
          std::isfinite(number))
        numbers.insert(number);
    if (node.symbol && (node.symbol->role == dsl::Symbol::Function || node.symbol->role == dsl::Symbol::Constant) &&
        seen.insert(node.symbol->declaration).second)
      collectNumbers(*node.symbol->declaration, seen, numbers);
  });
}

Json rewriteOf(const Node &rewrite) {
  std::set<const Node *> seen;
  std::set<double> numbers;
  if (rewrite.optional(1))
    collectNumbers(rewrite[1], seen, numbers);
  return located(
      rewrite,
      Object{{"name", text(rewrite.text())}, {"pattern", patternOf(&rewrite[0])}, {"numbers", Array(numbers)}});
}

} // namespace

std::string emitJson(const dsl::Database &database) {
  Array examples, functions, rewrites;
  for (const dsl::RuleFile &file : database.files) {
    if (!file.isNamed)
      continue;
    dsl::forEachExample(file, [&](const Node &example, const dsl::Version *enclosing) {
      examples.push_back(exampleOf(dsl::evaluateExample(example, enclosing)));
    });
    for (const Node *node : file.declarations) {
      if (node->is(dsl::Syntax::Function))
        functions.push_back(located(*node, Object{{"name", text(node->text())}}));
      if (node->is(dsl::Syntax::Rewrite))
        rewrites.push_back(rewriteOf(*node));
    }
  }
  return llvm::formatv("{0:1}\n", Json(Object{{"operators", arrayOf(database.operators, operatorOf)},
                                              {"functions", std::move(functions)},
                                              {"rewrites", std::move(rewrites)},
                                              {"examples", std::move(examples)}}));
}

} // namespace onnxrule::gen
