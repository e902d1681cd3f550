// Translates the expressions and statements of one declaration to C++ over gen/stage/Rule.h.
#pragma once

#include "dsl/Database.h"

#include <unordered_map>

namespace onnxrule::gen {

/// The C++ name of a `fn` or `const`, inside the namespace `fn`.
std::string globalName(const dsl::Node &declaration);
/// A `stage::TypeSet`.
std::string typeMask(dsl::TypeMask types);

/// The statements of a Rewrite's function, whose argument is `root`.
std::string rewriteBody(const dsl::Node &rewrite);

/// Gives code without indentation, in which each statement ends its line.
class CppWriter {
public:
  using Node = dsl::Node;

  std::string expression(const Node &node);
  /// As `expression`, but with integer literals written as floats.
  std::string floats(const Node &node);
  std::string statement(const Node &node);
  /// Statements that return the value of `node`.
  std::string returning(const Node &node);
  /// The inside of a Function or Lambda, whose arguments are `args`.
  std::string functionBody(const Node &function);
  /// Declares the operands, attributes and the like that `node` uses.
  std::string givens(const Node &node);
  std::string declare(const dsl::Symbol &symbol, const std::string &value);

  /// No rule's name can collide with a keyword, a macro or a temporary, as it gets a suffix with `_`.
  const std::string &nameOf(const dsl::Symbol &symbol);
  std::string temporary(std::string_view purpose) { return std::string(purpose) + std::to_string(++temporaries); }
  static std::string frame(const Node &node);

private:
  using Nodes = std::span<Node *const>;
  using Write = std::function<std::string()>;

  std::string given(const dsl::Symbol &symbol);
  std::string name(const Node &node);
  std::string integer(const Node &node, bool isNegated);
  std::string string(const Node &node);
  std::string unary(const Node &node);
  std::string binary(const Node &node);
  std::string comparison(const Node &node, size_t link, const std::string &left);
  std::string call(const Node &node);
  std::string comprehension(const Node &node);
  std::string cases(const Node &match, size_t arm, const std::string &subject);
  std::string reduction(const Node &node);
  std::string update(const Node &node);
  std::string operand(const Node &node);
  std::string optional(const Node *node) { return node ? expression(*node) : "none"; }
  std::string items(Nodes nodes);
  std::string fields(Nodes nodes);
  std::string thunk(const Node &node);
  std::string extents(const Node &bounds);
  std::string boundBody(const Node &bounds, const Node &body);
  std::string assigned(const Node &construct);
  std::string inOrder(Nodes early, Nodes late, const Write &write);

  std::string statements(const Node &block);
  /// Declares or assigns `target`.
  std::string bind(const Node &target, const std::string &value);

  std::unordered_map<const dsl::Symbol *, std::string> names;
  std::unordered_map<std::string_view, int> uses;
  /// Operands that `inOrder` has put into temporaries.
  std::unordered_map<const Node *, std::string> evaluated;
  int temporaries = 0;
  bool writesFloats = false;
};

} // namespace onnxrule::gen
