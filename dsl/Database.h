// All rule files, parsed, with every name resolved. The checker and the emitters read only this.
#pragma once

#include "dsl/Builtins.h"
#include "dsl/Syntax.h"

#include <map>

namespace onnxrule::dsl {

struct Operator;

struct Symbol {
  enum Role : uint8_t {
    // Global.
    ElementType,
    Builtin,
    TypeSet,
    Constant,
    Function,
    AttributeGroup,
    Operator,
    Broken,
    // Given to the body of an operator or a rewrite.
    Operand,
    Attribute,
    GroupRecord,
    TypeVariable,
    Opset,
    OutputCount,
    Hardware,
    // Declared by a statement, a parameter or a pattern.
    Result,
    BoundType, ///< `let U = ...` for a type variable
    Let,
    Var,
  };

  Role role;
  std::string_view name;
  /// Null for what is built in.
  const Node *declaration = nullptr;
  /// Operand, Attribute, GroupRecord, TypeVariable and Result: the position in the operator's version. Builtin: in
  /// `builtins()`. ElementType: the code.
  size_t position = 0;
  /// ElementType and TypeSet.
  TypeMask types = 0;
  const dsl::Operator *op = nullptr;

  bool isGlobal() const { return role <= Broken; }
  bool isOwn() const { return declaration && declaration->span.file->isOwn(); }
};

/// A set of element types, or the name of the type variable or `type` attribute that gives one.
struct ElementConstraint {
  std::string_view variable;
  TypeMask types = 0;
};

enum class Container : uint8_t { Tensor, Sequence, Optional, OptionalSequence, Map, Any };

/// An operand or a result.
struct Port {
  const Node *node;
  std::string_view name;
  Container container = Container::Tensor;
  ElementConstraint element, key;
  bool isOptional = false, isVariadic = false, isPromoted = false;

  std::string_view typeText() const { return (*node)[2].span.text; }
};

enum class AttributeKind : uint8_t { Int, Float, Bool, String, Type, Tensor, Graph };
/// As rules write it.
std::string_view nameOf(AttributeKind kind);

struct Attribute {
  const Node *node;
  std::string_view name;
  AttributeKind kind = AttributeKind::Int;
  bool isList = false, isOptional = false;
  std::vector<std::string> choices;

  std::string_view typeText() const { return (*node)[1].span.text; }
  Node *defaultValue() const { return node->optional(2); }
  bool isRequired() const { return !isOptional && !defaultValue(); }
};

struct TypeVariable {
  const Node *node;
  std::string_view name;
  TypeMask types;
};

/// One `op` declaration.
struct Version {
  const Node *node;
  const Operator *op;
  bool isInternal = false, isRandom = false;
  int since = 1;
  std::optional<int> until;
  std::vector<TypeVariable> typeVariables;
  std::vector<Port> operands, results;
  /// With the groups written out.
  std::vector<Attribute> attributes;
  /// The declarations of those groups.
  std::vector<const Node *> groups;
  /// The signature has a mistake, so calls are not checked against it.
  bool isFaulty = false;

  Node &body() const { return (*node)[7]; }
  /// Whether the body is `{ shape ... lower ... }`, and not `= expression`.
  bool hasStatements() const;
  /// The declaration's text up to its body.
  std::string_view signature() const;
};

struct Operator {
  std::string domain;
  std::string_view name;
  /// Oldest first.
  std::vector<const Version *> versions;

  const Version &newest() const { return *versions.back(); }
  /// "domain.Name", or just the name in ONNX's own domain.
  std::string qualifiedName() const { return domain.empty() ? std::string(name) : domain + "." + std::string(name); }
};

/// A rule file as it was read.
struct Input {
  std::string path, text;
  /// As in SourceFile.
  std::string libraryPath;
  /// Whether the user asked about it. The others only serve those.
  bool isNamed = true;
};

struct RuleFile {
  explicit RuleFile(const Input &input) : source(input.path, input.text, input.libraryPath), isNamed(input.isNamed) {}

  SourceFile source;
  bool isNamed;
  /// Empty for ONNX's own.
  std::string domain;
  std::vector<Node *> declarations;
  std::vector<const Version *> versions;
};

/// The item of `items` whose `name` is `name`, or null.
template <typename Item> const Item *findNamed(const std::vector<Item> &items, std::string_view name) {
  for (const Item &item : items)
    if (item.name == name)
      return &item;
  return nullptr;
}

template <typename Item> std::vector<std::string_view> namesOf(const std::vector<Item> &items) {
  std::vector<std::string_view> names;
  for (const Item &item : items)
    names.push_back(item.name);
  return names;
}

class Database {
public:
  /// Resolves and checks the files together, the library's first. Emitters need `diagnostics` to have no errors.
  explicit Database(const std::vector<Input> &inputs);
  Database(const Database &) = delete;

  /// About the named files, unless there are errors.
  void addWarnings();

  /// What the text of `name` means in its file. An operator of `domain` wins over one of ONNX's own, and that over
  /// those of other domains.
  Symbol *findGlobal(Span name, std::string_view domain = "") const;
  /// The global that a name or a type refers to, also in a signature. Null for any other node.
  const Symbol *globalUsedBy(const Node &node) const;
  std::vector<std::string_view> globalNames() const;

  std::deque<RuleFile> files;
  std::deque<Operator> operators;
  std::deque<Version> versions;
  std::deque<Symbol> symbols;
  std::multimap<std::string_view, Symbol *> globals;
  Diagnostics diagnostics;

private:
  NodeArena nodes;
};

/// Calls `visit` with each example of `file`, and the version in whose body it stands, if any.
void forEachExample(const RuleFile &file, const std::function<void(const Node &, const Version *)> &visit);
/// The version that an example tests: the enclosing one if it is of the operator called, or else the newest.
const Version &exampleVersion(const Operator &called, const Version *enclosing);

// The steps of Database's constructor, in order.
void declareGlobals(Database &database);
void resolveNames(Database &database);
/// Gives whether there is none, without which checking kinds would not end.
bool checkCycles(Database &database);
void checkKinds(Database &database);

// The steps of `Database::addWarnings`.
void warnOfUnusedNames(Database &database);
void warnOfFutileRewrites(Database &database);

} // namespace onnxrule::dsl
