#include "dsl/Examples.h"

#include <algorithm>
#include <limits>

namespace onnxrule::dsl {
namespace {

using Value = ExampleValue;

[[noreturn]] void fail(const Node &node, std::string message) { throw Remark{node.span, std::move(message)}; }

void requireResolved(const Node &node) {
  if (node.is(Syntax::Name) && (!node.symbol || (node.symbol->op && node.symbol->op->newest().isFaulty)))
    fail(node, "");
}

template <typename Scalar> Value scalar(Scalar value) { return {Value::Scalar, std::move(value)}; }

size_t sizeOf(const Value &value) {
  size_t size = 1;
  for (const Value &item : value.items)
    size += sizeOf(item);
  return size;
}

/// Adds the elements of `value`, which lies `depth` lists deep, to `tensor`.
void flatten(const Value &value, size_t depth, Value &tensor, const Node &node) {
  bool isList = value.form == Value::List;
  if (!isList && value.form != Value::Scalar)
    fail(node, "expected a tensor, which is written as a scalar or nested lists of them");
  if (isList != (depth < tensor.shape.size()) || (isList && std::ssize(value.items) != tensor.shape[depth]))
    fail(node, "the rows of this tensor differ in length");
  if (!isList)
    tensor.items.push_back(value);
  for (const Value &item : value.items)
    flatten(item, depth + 1, tensor, node);
}

/// Makes a tensor of a scalar or list, and leaves all else.
Value asOperand(Value value, const Node &node) {
  if (value.form != Value::Scalar && value.form != Value::List)
    return value;
  Value tensor{Value::Tensor};
  for (const Value *row = &value; row && row->form == Value::List; row = row->items.empty() ? nullptr : &row->items[0])
    tensor.shape.push_back(std::ssize(row->items));
  flatten(value, 0, tensor, node);
  return tensor;
}

class Evaluator {
public:
  Value call(const Node &node, const Version &version) {
    Value result{.form = Value::Call, .items = items(node[1]), .version = &version};
    for (Value &operand : result.items)
      operand = asOperand(std::move(operand), node[1]);
    for (const Node *named : node[2].children) {
      if (!named->is(Syntax::Named))
        fail(*named, "an example names each attribute");
      Value value = evaluate((*named)[0]);
      const Attribute *attribute = findNamed(version.attributes, named->text());
      if (attribute && attribute->kind == AttributeKind::Tensor && !attribute->isList)
        value = asOperand(std::move(value), *named);
      value.name = named->text();
      if (value.form != Value::None)
        result.attributes.push_back(std::move(value));
    }
    return result;
  }

  Value evaluate(const Node &node) {
    spend(1, node);
    switch (node.kind) {
    case Syntax::None:
      return {};
    case Syntax::Integer: {
      uint64_t value = integerValue(node).value_or(0);
      return value > uint64_t(std::numeric_limits<int64_t>::max()) ? scalar(value) : scalar(int64_t(value));
    }
    case Syntax::Float:
      return scalar(floatValue(node).value_or(0));
    case Syntax::Bool:
      return scalar(node.text() == "true");
    case Syntax::String:
      if (std::optional<std::string> text = plainString(node))
        return scalar(*text);
      break;
    case Syntax::List:
    case Syntax::Tuple:
      return {.form = node.is(Syntax::List) ? Value::List : Value::Tuple, .items = items(node)};
    case Syntax::Name:
      requireResolved(node);
      if (node.symbol->role == Symbol::ElementType)
        return {.form = Value::Type, .type = node.symbol->name};
      if (node.symbol->role == Symbol::Constant)
        return evaluate((*node.symbol->declaration)[0]);
      if (indices.contains(node.symbol))
        return scalar(indices[node.symbol]);
      break;
    case Syntax::Unary:
      if (node.text() == "-")
        return negated(evaluate(node[0]), node);
      break;
    case Syntax::Binary:
      return binary(node);
    case Syntax::Block:
      if (node.children.size() == 1)
        return evaluate(node[0]);
      break;
    case Syntax::Reduction:
      if (node.text() == "tensor")
        return tabulate(node);
      break;
    case Syntax::Call:
      requireResolved(node[0]);
      if (node[0].symbol && node[0].symbol->op)
        return call(node, node[0].symbol->op->newest());
      if (node[0].symbol && node[0].symbol->role == Symbol::Builtin)
        return builtin(node);
      break;
    default:
      break;
    }
    unsupported(node);
  }

private:
  [[noreturn]] static void unsupported(const Node &node) {
    fail(node, "an example holds only literals, constants, + - * / ++ .., operators, and tensor, repeat, sequence, "
               "append and some");
  }

  void spend(size_t steps, const Node &node) {
    constexpr size_t most = 100'000;
    spent += steps;
    if (spent > most)
      fail(node, "an example holds at most " + std::to_string(most) + " values");
  }

  std::vector<Value> items(const Node &list) {
    std::vector<Value> result;
    for (const Node *item : list.children) {
      if (item->is(Syntax::Spread))
        std::ranges::move(evaluate((*item)[0]).items, std::back_inserter(result));
      else
        result.push_back(evaluate(*item));
    }
    return result;
  }

  static const int64_t *integerIn(const Value &value) {
    return value.form == Value::Scalar ? std::get_if<int64_t>(&value.scalar) : nullptr;
  }

  static int64_t integer(const Value &value, const Node &node) {
    if (!integerIn(value))
      fail(node, "expected an integer");
    return *integerIn(value);
  }

  static double number(const Value &value, const Node &node) {
    if (!integerIn(value) && !std::holds_alternative<double>(value.scalar))
      fail(node, "arithmetic in an example takes single numbers");
    return integerIn(value) ? double(*integerIn(value)) : std::get<double>(value.scalar);
  }

  static Value negated(const Value &value, const Node &node) {
    if (const auto *large = std::get_if<uint64_t>(&value.scalar))
      return scalar(int64_t(-*large));
    return integerIn(value) ? scalar(int64_t(-uint64_t(*integerIn(value)))) : scalar(-number(value, node));
  }

  Value binary(const Node &node) {
    Value left = evaluate(node[0]), right = evaluate(node[1]);
    std::string_view op = node.text();
    if (op == "++" && left.form == Value::List) {
      std::ranges::move(right.items, std::back_inserter(left.items));
      return left;
    }
    if (op == "..") {
      Value list{Value::List};
      for (int64_t i = integer(left, node[0]); i < integer(right, node[1]); ++i) {
        spend(1, node);
        list.items.push_back(scalar(i));
      }
      return list;
    }
    if (op != "+" && op != "-" && op != "*" && op != "/")
      unsupported(node);
    auto apply = [&](auto a, auto b) { return op == "+" ? a + b : op == "-" ? a - b : op == "*" ? a * b : a / b; };
    if (!integerIn(left) || !integerIn(right))
      return scalar(apply(number(left, node[0]), number(right, node[1])));
    __int128 a = *integerIn(left), b = *integerIn(right);
    return scalar(op == "/" && b == 0 ? int64_t{0} : int64_t(apply(a, b)));
  }

  Value builtin(const Node &node) {
    std::string_view name = node[0].text();
    std::vector<Value> arguments = items(node[1]);
    size_t count = arguments.size();
    if (name == "tensor" && count >= 1) {
      Value tensor = asOperand(std::move(arguments[0]), node);
      tensor.type = count > 1 ? arguments[1].type : tensor.elementType();
      if (tensor.form == Value::Tensor)
        return tensor;
    } else if (name == "repeat" && count == 2) {
      Value list{Value::List};
      for (int64_t i = integer(arguments[1], node); i > 0; --i) {
        spend(sizeOf(arguments[0]), node);
        list.items.push_back(arguments[0]);
      }
      return list;
    } else if (name == "sequence" && count == 1) {
      return {.form = Value::Sequence, .type = arguments[0].type};
    } else if (name == "append" && count == 2 && arguments[0].form == Value::Sequence) {
      arguments[0].items.push_back(asOperand(std::move(arguments[1]), node));
      return arguments[0];
    } else if (name == "some" && count == 1) {
      return {.form = Value::Optional, .items = {asOperand(std::move(arguments[0]), node)}};
    }
    unsupported(node);
  }

  Value tabulate(const Node &node) {
    Value tensor{Value::Tensor};
    std::vector<const Symbol *> axes;
    for (const Node *bound : node[0].children) {
      Value extent = evaluate((*bound)[1]);
      for (const Value &dim : (*bound)[0].is(Syntax::Spread) ? extent.items : std::vector{extent}) {
        tensor.shape.push_back(std::max<int64_t>(integer(dim, (*bound)[1]), 0));
        axes.push_back((*bound)[0].symbol);
      }
    }
    constexpr size_t highestRank = 32;
    if (axes.size() > highestRank)
      fail(node, "a tensor in an example has at most " + counted(highestRank, "dim"));
    auto element = [&](const std::vector<int64_t> &index) {
      for (size_t axis = 0; axis < axes.size(); ++axis)
        indices[axes[axis]] = index[axis];
      Value value = evaluate(node[3]);
      if (value.form != Value::Scalar)
        fail(node[3], "expected a scalar");
      return value;
    };
    std::vector<int64_t> index(axes.size());
    if (std::ranges::count(tensor.shape, 0) > 0) {
      tensor.type = asOperand(element(index), node).elementType();
      return tensor;
    }
    for (size_t axis = 1; axis > 0;) {
      tensor.items.push_back(element(index));
      for (axis = axes.size(); axis > 0 && ++index[axis - 1] == tensor.shape[axis - 1]; --axis)
        index[axis - 1] = 0;
    }
    return tensor;
  }

  std::map<const Symbol *, int64_t> indices;
  size_t spent = 0;
};

} // namespace

std::string_view ExampleValue::elementType() const {
  static constexpr std::string_view byAlternative[] = {"i64", "u64", "f32", "bool", "string"};
  if (!type.empty())
    return type;
  size_t widest = 0;
  for (const ExampleValue &item : items)
    widest = std::max(widest, item.scalar.index());
  return byAlternative[widest];
}

std::optional<ExampleValue> evaluateLiteral(const Node &expression) {
  try {
    return Evaluator().evaluate(expression);
  } catch (const Remark &) {
    return std::nullopt;
  }
}

Example evaluateExample(const Node &example, const Version *enclosing) {
  const Node &call = example[0], &outcome = example[1];
  if (call.is(Syntax::Call))
    requireResolved(call[0]);
  if (!call.is(Syntax::Call) || !call[0].symbol || !call[0].symbol->op)
    fail(call, "an example starts with a call of an operator");
  const Version &version = exampleVersion(*call[0].symbol->op, enclosing);
  Evaluator evaluator;
  Example result{&example, evaluator.call(call, version)};
  if (example.text() == "fails") {
    result.failure = plainString(outcome);
    if (!result.failure)
      fail(outcome, "'fails' takes a part of the message in quotes");
    return result;
  }
  Value expected = evaluator.evaluate(outcome);
  result.expected = expected.form == Value::Tuple ? expected.items : std::vector{expected};
  if (version.isFaulty)
    return result;
  if (version.results.back().isVariadic && result.expected.size() == version.results.size() &&
      result.expected.back().form == Value::List) {
    std::vector<Value> parts = std::move(result.expected.back().items);
    result.expected.pop_back();
    std::ranges::move(parts, std::back_inserter(result.expected));
  }
  if (!version.results.back().isVariadic && result.expected.size() > version.results.size())
    fail(outcome, quoted(version.op->name) + " has only " + counted(version.results.size(), "result"));
  for (Value &value : result.expected)
    value = asOperand(std::move(value), outcome);
  return result;
}

} // namespace onnxrule::dsl
