// Checks kinds by running rules on them in place of values. A function is checked again for each different call.
#pragma once

#include "dsl/Kinds.h"

#include <unordered_map>

namespace onnxrule::dsl {

class Checker {
public:
  explicit Checker(Database &database) : database(database) {}
  void run();

private:
  /// Where code stands. A function that is checked on its own may stand Anywhere.
  enum class Place : uint8_t { Anywhere, Graph, Element, Update };

  struct Argument {
    Kind kind;
    const Node *node;
  };
  using Arguments = std::vector<Argument>;

  // CheckDeclarations.cpp
  void checkVersion(const Version &version);
  void checkDefault(const Attribute &attribute);
  void checkResult(const Port &result, Kind kind, const Node &node);
  void checkRewrite(const Node &rewrite);
  void checkPattern(const Node &pattern);
  void checkExample(const Node &example, const Version *enclosing);
  Kind callOperator(const Node &call, const Version &version);
  void checkOperandCount(const Node &callee, size_t count, const Version &version);
  void checkOperand(const Port &port, Argument argument);
  const Attribute *findAttribute(const Node &name, const Version &version);
  void checkAttribute(const Attribute &attribute, Kind kind, const Node &node);
  Kind givenKind(const Symbol &symbol);

  // CheckCalls.cpp
  Kind checkCall(const Node &call);
  /// Gives nothing if a `*list` leaves their number open.
  std::optional<Arguments> checkArguments(std::span<Node *const> nodes);
  Kind apply(Kind callee, const std::optional<Arguments> &arguments, const Node &site);
  Kind applyIn(Place inner, Argument callee, const std::vector<Kind> &arguments);
  Kind convert(Kind type, const Arguments &arguments, const Node &site);
  Kind callFunction(Kind function, const std::optional<Arguments> &arguments, const Node &site);
  Kind instantiate(Kind function, const std::vector<Kind> &arguments, const Node *site);
  void checkOnItsOwn(Kind function);
  Kind closureOf(const Node &lambda);
  Kind annotated(const Node &type);
  bool checkCount(const Node &site, size_t count, size_t fewest, size_t most, std::string_view noun);
  Kind callBuiltin(const Builtin &builtin, const Arguments &arguments, const Node &site);
  Kind builtinResult(std::string_view result, const Arguments &arguments, const Node &site);

  // CheckExpressions.cpp
  Kind check(const Node &node);
  Kind checkExpression(const Node &node);
  Kind checkName(const Node &name);
  Kind checkSequence(const Node &node);
  Kind checkUnary(const Node &node);
  Kind checkBinary(const Node &node);
  Kind checkArithmetic(const Node &node, Kind left, Kind right);
  Kind checkComparison(const Node &node);
  void checkEquality(Argument left, Argument right);
  void checkIndices(const Node &index);
  Kind checkIndex(const Node &node, bool hasFallback);
  Kind checkField(const Node &node);
  Kind checkMatch(const Node &node);
  void checkExhaustive(const Node &match, Kind subject, const std::vector<Kind> &cases);

  // CheckStatements.cpp
  Kind checkStatement(const Node &node);
  void bind(const Node &target, Kind kind);
  void checkWrite(const Node &element, Kind value);
  void checkBounds(const Node &bounds);
  Kind checkIn(Place inner, const Node &node);
  Kind checkReduction(const Node &node);
  Kind checkUpdate(const Node &node);
  Kind checkCondition(const Node &node);
  void requireGraph(const Node &node, std::string_view action);

  // Checker.cpp
  /// Adds the calls that led here.
  void error(Span span, std::string message);
  /// Reports "`subject` must be <forms>, but is <kind>" unless `kind` fits, and gives whether it does.
  bool expect(Kind kind, std::string_view forms, const Node &node, std::string_view subject,
              std::string_view hint = "");
  Kind checkAs(const Node &node, std::string_view forms, std::string_view subject);
  /// Notes that `literal` is compared with `other`.
  void noteChoice(const Node &literal, Kind other);
  void reportUnmatchedChoices();

  Database &database;
  Kinds kinds;
  std::unordered_map<const Symbol *, Kind> locals;
  const Version *version = nullptr;
  Place place = Place::Anywhere;
  bool mayBeRandom = true;
  std::vector<const Node *> callSites;
  size_t nesting = 0;

  /// What each call gives. Null while it is being checked.
  std::map<std::tuple<Kind, std::vector<Kind>, Place, bool>, Kind> results;
  std::unordered_map<const Node *, size_t> instances;
  std::unordered_map<const Symbol *, Kind> constants;

  /// A function may serve enums that differ, so a string is wrong only if none of them has it.
  struct ChoiceUse {
    bool hasMatched = false, isInFunction = false;
    Kind enumeration = nullptr;
  };
  std::map<const Node *, ChoiceUse> choiceUses;
};

/// `"a" | "b"`
std::string describeChoices(const std::vector<std::string> &choices);

} // namespace onnxrule::dsl
