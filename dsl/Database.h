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

struct RuleFile {
  RuleFile(std::string path, std::string text) : source(std::move(path), std::move(text)) {}

  SourceFile source;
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
  Database() = default;
  Database(const Database &) = delete;

  void addFile(std::string path, std::string text);
  /// Resolves and checks the files together. Emitters need `diagnostics` to be empty afterwards.
  void analyze();

  /// An operator of `domain` wins over one of ONNX's own, and that over those of other domains.
  const Symbol *findGlobal(std::string_view name, std::string_view domain) const;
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

// The steps of `Database::analyze`, in order.
void declareGlobals(Database &database);
void resolveNames(Database &database);
/// Gives whether there is none, without which checking kinds would not end.
bool checkCycles(Database &database);
void checkKinds(Database &database);

} // namespace onnxrule::dsl
