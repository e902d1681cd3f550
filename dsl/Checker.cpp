#include "dsl/Checker.h"

#include <algorithm>

namespace onnxrule::dsl {

std::string describeChoices(const std::vector<std::string> &choices) {
  std::string text;
  for (const std::string &choice : choices)
    text += (text.empty() ? "\"" : " | \"") + choice + '"';
  return text;
}

void Checker::run() {
  // Functions go first, so that a mistake that no call causes is reported without one.
  for (const Symbol &symbol : database.symbols) {
    if (symbol.role == Symbol::Function)
      checkOnItsOwn(kinds.make({.form = Form::Function, .code = symbol.declaration}));
    if (symbol.role == Symbol::Constant && !constants.contains(&symbol))
      constants[&symbol] = check((*symbol.declaration)[0]);
  }
  for (const RuleFile &file : database.files) {
    for (const Version *declared : file.versions)
      checkVersion(*declared);
    for (const Node *declaration : file.declarations)
      if (declaration->is(Syntax::Rewrite))
        checkRewrite(*declaration);
    forEachExample(file, [&](const Node &example, const Version *enclosing) { checkExample(example, enclosing); });
  }
  reportUnmatchedChoices();
}

void Checker::error(Span span, std::string message) {
  std::vector<Remark> notes;
  for (const Node *site : callSites)
    notes.insert(notes.begin(), {site->span, "in this call"});
  database.diagnostics.error(span, std::move(message), std::move(notes));
}

bool Checker::expect(Kind kind, std::string_view forms, const Node &node, std::string_view subject,
                     std::string_view hint) {
  if (kind->fits(forms))
    return true;
  // A block is at fault through its last statement.
  const Node *culprit = &node;
  while (culprit->is(Syntax::Block) && !culprit->children.empty())
    culprit = culprit->children.back();
  bool lacksElse = kind->is(Form::None) && culprit->is(Syntax::If);
  hint = lacksElse ? "an 'if' without 'else' has no value" : hint;
  error(culprit->span, std::string(subject) + " must be " + describeForms(forms) + ", but is " + describe(kind) +
                           (hint.empty() ? "" : "; ") + std::string(hint));
  return false;
}

Kind Checker::checkAs(const Node &node, std::string_view forms, std::string_view subject) {
  Kind kind = check(node);
  return expect(kind, forms, node, subject) ? kind : kinds.unknown();
}

void Checker::noteChoice(const Node &literal, Kind other) {
  std::optional<std::string> text = plainString(literal);
  if (!text || (other->isOpen() && place == Place::Anywhere))
    return;
  ChoiceUse &use = choiceUses[&literal];
  use.isInFunction = !callSites.empty();
  if (other->isEnum() && !std::ranges::contains(other->names, *text))
    use.enumeration = other;
  else
    use.hasMatched = true;
}

void Checker::reportUnmatchedChoices() {
  for (const auto &[literal, use] : choiceUses) {
    if (use.hasMatched)
      continue;
    const std::vector<std::string> &choices = use.enumeration->names;
    std::string advice = suggestion(*plainString(*literal), {choices.begin(), choices.end()});
    // A function may know more choices than today's callers have.
    if (!use.isInFunction || !advice.empty())
      error(literal->span, std::string(literal->span.text) + " is not one of " + describeChoices(choices) + advice);
  }
}

void checkKinds(Database &database) { Checker(database).run(); }

} // namespace onnxrule::dsl
