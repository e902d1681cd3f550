// The syntax tree of a rule file.
#pragma once

#include "dsl/Source.h"

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <span>

namespace onnxrule::dsl {

/// Each comment gives the node's label in quotes, then its children. A child marked `?` may be null.
enum class Syntax : uint8_t {
  Group, ///< items...
  Mark,  ///< "word": a modifier such as `internal` or `?`

  // Declarations.
  Domain,     ///< String
  TypeSet,    ///< "name" type
  Constant,   ///< "name" value
  Function,   ///< "name" Group(Parameter...) body
  Attributes, ///< "name" Attribute...
  /// "name" Group(Mark...) Group(TypeVariable...) Group(Port...) Group(Attribute or Fields...) Group(Port...)
  /// since? until? body
  Operator,
  Rewrite, ///< "name" pattern condition? replacement
  Broken,  ///< "name": a declaration with a syntax error

  // Parts of declarations.
  Parameter,    ///< target type? default?
  TypeVariable, ///< "name" type
  Port,         ///< "name" promote? multiplicity? type
  Attribute,    ///< "name" optional? type default?
  NamedType,    ///< "name" arguments...
  ListType,     ///< element
  TupleType,    ///< elements...
  UnionType,    ///< (NamedType, ListType, TupleType or String)...

  // Statements. An expression is one too.
  Let,           ///< "let or var" target value
  Assign,        ///< target value
  Verify,        ///< condition message
  Shape,         ///< (Name or Tuple) value
  Lower,         ///< (Name or Tuple) value
  LowerElements, ///< Name Group((Name or Spread)...) value
  Example,       ///< "== or fails" call expected
  ForEach,       ///< target list Block
  ForRange,      ///< parallel? Group(Bound...) Block
  While,         ///< condition Block

  // Expressions. A target is a Name, or a Tuple of targets.
  Integer,       ///< "digits"
  Float,         ///< "digits, inf or nan"
  Bool,          ///< "true or false"
  None,          ///<
  String,        ///< (Text or expression)...
  Text,          ///< "characters and escapes"
  Name,          ///< "name"
  List,          ///< (expression or Spread)...
  Comprehension, ///< element Clause...
  Tuple,         ///< (expression or Spread)...
  Record,        ///< Named...
  Lambda,        ///< Group(Parameter...) body
  Block,         ///< statements...
  If,            ///< condition Block (Block or If)?
  Match,         ///< subject Arm...
  Unary,         ///< "operator" operand
  Binary,        ///< "operator" left right
  Comparison,    ///< first (Mark operand)...
  Call,          ///< callee Group((expression, Spread or Named)...) Group((Named or Fields)...)
  Index,         ///< base (expression or Spread)...
  Slice,         ///< base from? to?
  Field,         ///< "name" base
  Reduction,     ///< "tensor, sum, reduce, ..." Group(Bound...) initial? combiner? Block
  Update,        ///< Group(Named...) Block

  // Parts of expressions.
  Spread, ///< value: `*value`
  Fields, ///< record: `..record`
  Named,  ///< "name" value
  Bound,  ///< (Name or Spread) extent
  Clause, ///< target list filter?
  Arm,    ///< Group(alternatives...) value

  // Patterns of rewrites.
  OperandPattern,   ///< known? Name (`?` or `...`)?
  CallPattern,      ///< shared? alias? shared? Name Group(operands...) Group((AttributePattern or Fields)...)
  AttributePattern, ///< "attribute" required? Name?
};

struct Symbol;

struct Node {
  Syntax kind;
  Span span;
  Span label;
  std::vector<Node *> children;
  size_t depth = 1;
  /// What a Name refers to or declares. Null for `_`, and where resolving failed.
  const Symbol *symbol = nullptr;

  bool is(Syntax other) const { return kind == other; }
  std::string_view text() const { return label.text; }
  Node &operator[](size_t index) const { return *children[index]; }
  Node *optional(size_t index) const { return children[index]; }
  std::span<Node *const> from(size_t index) const { return std::span(children).subspan(index); }
  bool isWildcard() const { return is(Syntax::Name) && text() == "_"; }
};

using NodeArena = std::deque<Node>;

/// The declarations of `file`. After a syntax error, parsing goes on with the next declaration.
std::vector<Node *> parse(const SourceFile &file, NodeArena &arena, Diagnostics &diagnostics);

/// Visits `node` and everything below it, parents first.
void walk(const Node &node, const std::function<void(const Node &)> &visit);

/// Whether the last statement of `block` is an expression.
bool endsInValue(const Node &block);

/// The target of a Shape or a Lower, or its parts if it is a tuple.
std::vector<Node *> resultsNamedBy(const Node &statement);

/// The value of an Integer, or nothing if it needs more than 64 bits.
std::optional<uint64_t> integerValue(const Node &integer);
/// The value of a Float, or nothing if f64 cannot hold it.
std::optional<double> floatValue(const Node &number);
/// The characters of a Text, with escapes replaced.
std::string textValue(const Node &text);
/// The characters of a String, or nothing if `node` is no String or has `{...}` in it.
std::optional<std::string> plainString(const Node &node);

} // namespace onnxrule::dsl
