// The C++ of a rewrite: tests that give up with a reason, and then its right side.
#include "gen/CppWriter.h"
#include "gen/Text.h"

namespace onnxrule::gen {
namespace {

using dsl::Node;
using dsl::Syntax;

class PatternWriter {
public:
  std::string write(const Node &rewrite) {
    code = CppWriter::frame(rewrite) + writer.givens(rewrite);
    bind(rewrite[0].optional(1), "root.result()", true);
    matchCall(rewrite[0], "root");
    if (rewrite.optional(1))
      matchCondition(rewrite[1]);
    return code + writer.returning(rewrite[2]);
  }

private:
  static std::string cited(const Node &node) { return "`" + onOneLine(node.span.text) + "`"; }

  void failIf(const std::string &condition, const std::string &reason, std::string_view more = "") {
    code += "if (" + condition + ") return missed(" + std::to_string(steps++) + ", " + cppString(reason) +
            std::string(more) + ");\n";
  }

  void bind(const Node *name, const std::string &value, bool isOperand) {
    if (!name || !name->symbol)
      return;
    if (bound.insert(name->symbol).second) {
      code += writer.declare(*name->symbol, value);
      return;
    }
    const std::string &earlier = writer.nameOf(*name->symbol);
    failIf(isOperand ? earlier + ".object != " + value + ".object" : "!holds(equal(" + earlier + ", " + value + "))",
           "`" + std::string(name->text()) + "` stands for two different values");
  }

  void matchCall(const Node &pattern, const std::string &call) {
    bool takesRest = false;
    for (size_t i = 0; const Node *operand : pattern[4].children) {
      takesRest = operand->is(Syntax::OperandPattern) && operand->optional(2) && (*operand)[2].text() == "...";
      std::string position = std::to_string(i++), value = call + ".listedOperand(" + position + ")";
      if (takesRest)
        matchRest(*operand, call, position);
      else if (operand->is(Syntax::OperandPattern))
        matchName(*operand, value);
      else
        matchProducer(*operand, value, "operand " + std::to_string(i) + " of " + std::string(pattern[3].text()));
    }
    if (size_t count = pattern[4].children.size(); !takesRest)
      failIf("!" + call + ".endsAt(" + std::to_string(count) + ")",
             std::string(pattern[3].text()) + " has more than " + dsl::counted(count, "operand"));
    matchAttributes(pattern[5], call);
  }

  void matchName(const Node &pattern, const std::string &value) {
    if (!pattern.optional(2))
      failIf(value + ".isNone()", cited(pattern[1]) + " is absent");
    if (pattern.optional(0))
      failIf("!" + value + ".isNone() && !isKnown(" + value + ")", cited(pattern[1]) + " is not a constant");
    bind(&pattern[1], value, true);
  }

  void matchProducer(const Node &pattern, const std::string &value, const std::string &subject) {
    const dsl::Operator &op = *pattern[3].symbol->op;
    std::string producer = writer.temporary("producer");
    std::string search = "producerOf(" + value + ", " + cppString(op.domain) + ", " + cppString(op.name);
    code += "const Call *" + producer + " = " + search + ", true);\n";
    failIf("!" + producer, subject + " does not come from " + std::string(op.name));
    if (!pattern.optional(0) && !pattern.optional(2))
      failIf("!(" + producer + " = " + search + ", false))",
             "the result of " + std::string(op.name) + " has other uses, and is not marked `shared`");
    bind(pattern.optional(1), value, true);
    matchCall(pattern, "(*" + producer + ")");
  }

  void matchRest(const Node &pattern, const std::string &call, const std::string &first) {
    std::string rest = writer.temporary("rest"), operand = call + ".listedOperand(i)";
    code += "Value " + rest + " = newList();\nfor (size_t i = " + first + "; !" + call + ".endsAt(i); ++i) {\n";
    if (pattern.optional(0))
      failIf("!isKnown(" + operand + ")", "one of " + cited(pattern[1]) + " is not a constant");
    code += "push(" + rest + ", " + operand + ");\n}\n";
    bind(&pattern[1], rest, true);
  }

  void matchAttributes(const Node &patterns, const std::string &call) {
    std::vector<std::string> named;
    for (const Node *pattern : patterns.children) {
      if (pattern->is(Syntax::Fields))
        continue;
      named.push_back(cppString(pattern->text()));
      std::string value = call + ".attribute(" + named.back() + ")";
      if (pattern->optional(0))
        failIf("!holds(equal(" + value + ", " + writer.expression((*pattern)[0]) + "))",
               "the attribute `" + std::string(pattern->text()) + "` is not " + cited((*pattern)[0]));
      bind(pattern->optional(1) ? pattern->optional(1) : pattern, value, false);
    }
    for (const Node *pattern : patterns.children)
      if (pattern->is(Syntax::Fields))
        bind(&(*pattern)[0], call + ".attributesExcept({" + joined(named, std::identity()) + "})", false);
  }

  /// Tests each side of an `and` on its own, so that the reason names the one at fault.
  void matchCondition(const Node &condition) {
    if (condition.is(Syntax::Binary) && condition.text() == "and") {
      matchCondition(condition[0]);
      return matchCondition(condition[1]);
    }
    failIf("Value condition = " + writer.expression(condition) + "; !holds(condition)", onOneLine(condition.span.text),
           ", condition");
  }

  CppWriter writer;
  std::string code;
  std::set<const dsl::Symbol *> bound;
  int steps = 0;
};

} // namespace

std::string rewriteBody(const Node &rewrite) { return PatternWriter().write(rewrite); }

} // namespace onnxrule::gen
