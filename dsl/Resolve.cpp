// Gives each name its symbol, and checks what may stand where.
#include "dsl/Database.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace onnxrule::dsl {
namespace {

class Resolver {
public:
  Resolver(Database &database, const RuleFile &file)
      : database(database), diagnostics(database.diagnostics), file(file) {}

  void run() {
    for (Node *declaration : file.declarations) {
      Scope scope(*this);
      if (declaration->is(Syntax::Constant))
        resolve((*declaration)[0]);
      else if (declaration->is(Syntax::Function))
        resolveFunction(*declaration);
      else if (declaration->is(Syntax::Attributes))
        resolveDefaults(*declaration);
      else if (declaration->is(Syntax::Rewrite))
        resolveRewrite(*declaration);
    }
    for (const Version *version : file.versions)
      resolveVersion(*version);
    forEachExample(file, [&](const Node &example, const Version *) { resolveChildren(example); });
  }

private:
  struct Local {
    const Symbol *symbol;
    /// Its place in `locals`.
    size_t height;
  };

  /// Ends the names declared during its life. With a `barrier`, outer variables cannot be assigned meanwhile.
  class Scope {
  public:
    explicit Scope(Resolver &resolver, std::string_view barrier = "")
        : resolver(resolver), height(resolver.locals.size()), outer(resolver.barrier) {
      if (!barrier.empty())
        resolver.barrier = {height, barrier};
    }
    ~Scope() {
      for (; resolver.locals.size() > height; resolver.locals.pop_back())
        resolver.visible[resolver.locals.back()].pop_back();
      resolver.barrier = outer;
    }

  private:
    Resolver &resolver;
    size_t height;
    std::pair<size_t, std::string_view> outer;
  };

  const Symbol *declare(Symbol symbol) {
    const Symbol *added = &database.symbols.emplace_back(symbol);
    visible[symbol.name].push_back({added, locals.size()});
    locals.push_back(symbol.name);
    return added;
  }

  const Local *findLocal(std::string_view name) {
    const std::vector<Local> &found = visible[name];
    return found.empty() ? nullptr : &found.back();
  }

  /// `first` is the height of `locals` where the statement's own names start.
  void declareTarget(Node &target, Symbol::Role role, size_t first) {
    if (!target.is(Syntax::Name)) {
      for (Node *part : target.children)
        declareTarget(*part, role, first);
    } else if (!target.isWildcard()) {
      if (const Local *other = findLocal(target.text()); other && other->height >= first)
        diagnostics.error(target.span, quoted(target.text()) + " is declared twice");
      target.symbol = declare({role, target.text(), &target});
    }
  }
  void declareTarget(Node &target, Symbol::Role role = Symbol::Let) { declareTarget(target, role, locals.size()); }

  /// An operand named `max` does not hide the function: what can never be called is passed over in a call.
  bool hidesFunction(const Symbol &symbol) const {
    if (symbol.role == Symbol::Attribute) {
      AttributeKind kind = version->attributes[symbol.position].kind;
      return kind == AttributeKind::Graph || kind == AttributeKind::Type;
    }
    return symbol.role != Symbol::Operand && symbol.role != Symbol::Result;
  }

  void resolveName(Node &name, bool isCallee) {
    const Local *local = findLocal(name.text());
    const Symbol *global = database.findGlobal(name.label, file.domain);
    name.symbol = local && (!isCallee || !global || hidesFunction(*local->symbol)) ? local->symbol : global;
    if (!name.symbol)
      return reportUnknown(name);
    if (name.symbol->role == Symbol::AttributeGroup)
      diagnostics.error(name.span, quoted(name.text()) + " is a group of attributes, and a value only in an operator "
                                                         "that lists it as ..name");
    else if (name.symbol->role == Symbol::Operator && !isCallee)
      diagnostics.error(name.span,
                        "the operator " + quoted(name.text()) + " can only be called; wrap it in 'fn(x) =>'");
    else if (name.symbol->role != Symbol::Broken)
      return;
    name.symbol = nullptr;
  }

  void reportUnknown(const Node &name) {
    if (version && findNamed(version->results, name.text()))
      return diagnostics.error(name.span, "the result " + quoted(name.text()) + " is in scope only after its 'lower'");
    if (version && findNamed(version->typeVariables, name.text()))
      return diagnostics.error(name.span, "no operand binds " + quoted(name.text()) + "; bind it first with 'let'");
    if (version && version->isFaulty)
      return;
    constexpr size_t mostErrorsWithAdvice = 500;
    std::vector<std::string_view> candidates;
    if (diagnostics.count() < mostErrorsWithAdvice) {
      candidates.assign(locals.rbegin(), locals.rend());
      std::ranges::copy(database.globalNames(), std::back_inserter(candidates));
    }
    diagnostics.error(name.span, "unknown name " + quoted(name.text()) + suggestion(name.text(), candidates));
  }

  void resolveChildren(const Node &node, size_t first = 0) {
    for (Node *child : node.from(first))
      if (child)
        resolve(*child);
  }

  void resolveFunction(const Node &function) {
    Scope scope(*this, "a function");
    size_t first = locals.size();
    bool afterDefault = false;
    for (const Node *parameter : function[0].children) {
      if (parameter->optional(2))
        resolve((*parameter)[2]);
      else if (afterDefault)
        diagnostics.error(parameter->span, "this parameter needs a default, as the one before it has one");
      afterDefault = parameter->optional(2);
      declareTarget((*parameter)[0], Symbol::Let, first);
    }
    resolve(function[1]);
  }

  void resolveAssignment(Node &target) {
    if (target.is(Syntax::Tuple)) {
      for (Node *part : target.children)
        resolveAssignment(*part);
      return;
    }
    if (target.is(Syntax::Index))
      return resolve(target);
    if (!target.is(Syntax::Name))
      return diagnostics.error(target.span, "only a 'var', a tuple of them or a tensor's element can be assigned");
    if (target.isWildcard())
      return;
    resolveName(target, false);
    if (!target.symbol)
      return;
    std::vector<Remark> notes;
    if (target.symbol->declaration)
      notes.push_back({target.symbol->declaration->label, "it is declared here"});
    if (target.symbol->role != Symbol::Var)
      diagnostics.error(target.span, quoted(target.text()) + " cannot be assigned, as it is not a 'var'", notes);
    else if (findLocal(target.text())->height < barrier.first)
      diagnostics.error(target.span,
                        std::string(barrier.second) + " cannot assign " + quoted(target.text()) +
                            ", which is declared outside it",
                        notes);
  }

  /// Declares the indices of `bounds` for `body` alone: no extent sees them.
  void resolveBounded(const Node &bounds, Node &body, std::string_view barrier) {
    for (const Node *bound : bounds.children)
      resolve((*bound)[1]);
    Scope scope(*this, barrier);
    size_t first = locals.size();
    for (const Node *bound : bounds.children)
      declareTarget((*bound)[0], Symbol::Let, first);
    resolve(body);
  }

  void resolveBehind(Node &node, std::string_view barrier) {
    Scope scope(*this, barrier);
    resolve(node);
  }

  void resolveReduction(const Node &node) {
    bool hasInitial = node.optional(1), hasCombiner = node.optional(2);
    if (node.text() == "reduce" && !(hasInitial && hasCombiner))
      diagnostics.error(node.label, "'reduce' needs 'from' and an initial value, then 'with' and a function");
    else if (node.text() != "reduce" && hasCombiner)
      diagnostics.error(node[2].span, "only 'reduce' takes 'with'");
    else if (node.text() == "tensor" && hasInitial)
      diagnostics.error(node[1].span, "only a reduction takes 'from'");
    for (Node *part : {node.optional(1), node.optional(2)})
      if (part)
        resolve(*part);
    resolveBounded(node[0], node[3], node.text() == "tensor" ? "an element" : "a reduction");
  }

  void checkUniqueLabels(const Node &list) {
    std::set<std::string_view> seen;
    for (const Node *item : list.children)
      if ((item->is(Syntax::Named) || item->is(Syntax::AttributePattern)) && !seen.insert(item->text()).second)
        diagnostics.error(item->label, quoted(item->text()) + " is given twice");
  }

  void resolveCall(Node &call) {
    Node &callee = call[0];
    callee.is(Syntax::Name) ? resolveName(callee, true) : resolve(callee);
    resolveChildren(call[1]);
    resolveChildren(call[2]);
    checkUniqueLabels(call[2]);
    if (callee.is(Syntax::Name) && !callee.symbol)
      return;
    bool isOperator = callee.symbol && callee.symbol->op;
    for (const Node *argument : call[1].children)
      if (argument->is(Syntax::Named))
        diagnostics.error(argument->label,
                          isOperator ? "attributes follow a ';'" : "a function takes its arguments by position");
    if (!isOperator && !call[2].children.empty())
      diagnostics.error(call[2].span, "only an operator takes attributes");
  }

  void resolve(Node &node) {
    switch (node.kind) {
    case Syntax::Name:
      return resolveName(node, false);
    case Syntax::Integer:
      if (!integerValue(node))
        diagnostics.error(node.span, "this integer needs more than 64 bits");
      return;
    case Syntax::Float:
      if (!floatValue(node))
        diagnostics.error(node.span, "this number is outside the range of f64");
      return;
    case Syntax::Block: {
      Scope scope(*this);
      return resolveChildren(node);
    }
    case Syntax::Let:
      resolve(node[1]);
      return declareTarget(node[0], node.text() == "var" ? Symbol::Var : Symbol::Let);
    case Syntax::Assign:
      resolve(node[1]);
      return resolveAssignment(node[0]);
    case Syntax::Verify:
      resolve(node[0]);
      return resolveBehind(node[1], "a message");
    case Syntax::Shape:
    case Syntax::Lower:
    case Syntax::LowerElements:
    case Syntax::Example:
      return diagnostics.error({node.span.file, node.span.text.substr(0, node.span.text.find_first_of(" \t("))},
                               "this statement belongs at the top level of an operator's body");
    case Syntax::ForEach: {
      resolve(node[1]);
      Scope scope(*this);
      declareTarget(node[0]);
      return resolve(node[2]);
    }
    case Syntax::ForRange:
      return resolveBounded(node[1], node[2], node.optional(0) ? "a parallel loop" : "");
    case Syntax::While:
      resolveBehind(node[0], "a loop's condition");
      return resolve(node[1]);
    case Syntax::Comprehension: {
      Scope scope(*this);
      for (const Node *clause : node.from(1)) {
        resolve((*clause)[1]);
        declareTarget((*clause)[0]);
        resolveChildren(*clause, 2);
      }
      return resolve(node[0]);
    }
    case Syntax::Lambda:
      return resolveFunction(node);
    case Syntax::Match:
      if (node.children.size() == 1)
        diagnostics.error(node.span, "a 'match' needs at least one case");
      return resolveChildren(node);
    case Syntax::Arm:
      for (Node *alternative : node[0].children)
        if (!alternative->isWildcard())
          resolveBehind(*alternative, "a case");
      return resolve(node[1]);
    case Syntax::Binary:
      resolve(node[0]);
      if (node.text() == "and" || node.text() == "or" || node.text() == "??")
        return resolveBehind(node[1], "an operand that may be skipped");
      return resolve(node[1]);
    case Syntax::Comparison: {
      Scope scope(*this, "a comparison");
      return resolveChildren(node);
    }
    case Syntax::Call:
      return resolveCall(node);
    case Syntax::Reduction:
      return resolveReduction(node);
    case Syntax::Update: {
      resolveChildren(node[0]);
      checkUniqueLabels(node[0]);
      Scope scope(*this, "an update");
      for (Node *named : node[0].children)
        named->symbol = declare({Symbol::Let, named->text(), named});
      return resolve(node[1]);
    }
    case Syntax::Record:
      checkUniqueLabels(node);
      return resolveChildren(node);
    default:
      return resolveChildren(node);
    }
  }

  // Operators.

  void resolveDefaults(const Node &attributes) {
    for (const Node *attribute : attributes.children)
      if (attribute->is(Syntax::Attribute))
        resolveChildren(*attribute, 2);
  }

  bool isBoundByOperand(std::string_view variable, bool countingOptional) const {
    return std::ranges::any_of(version->operands, [&](const Port &operand) {
      return (operand.element.variable == variable || operand.key.variable == variable) &&
             (countingOptional || !operand.isOptional);
    });
  }

  void declareSignature() {
    declare({Symbol::Opset, "opset"});
    declare({Symbol::OutputCount, "output_count"});
    for (size_t i = 0; const TypeVariable &variable : version->typeVariables)
      if (size_t position = i++; isBoundByOperand(variable.name, true))
        declare({Symbol::TypeVariable, variable.name, variable.node, position});
    for (size_t i = 0; const Node *group : version->groups)
      declare({Symbol::GroupRecord, group->text(), group, i++});
    for (size_t i = 0; const Attribute &attribute : version->attributes)
      declare({Symbol::Attribute, attribute.name, attribute.node, i++});
    for (size_t i = 0; const Port &operand : version->operands)
      declare({Symbol::Operand, operand.name, operand.node, i++});
  }

  /// The statements that gave each result its shape and its value.
  using Defined = std::map<std::string_view, const Node *>;

  /// Gives `name` a Result symbol, which is not yet in scope.
  bool defineResult(Node &name, Defined &defined, std::string_view participle) {
    const Port *result = name.is(Syntax::Name) ? findNamed(version->results, name.text()) : nullptr;
    if (!result) {
      diagnostics.error(name.span, quoted(name.span.text) + " is not a result of " + quoted(version->op->name) +
                                       suggestion(name.text(), namesOf(version->results)));
      namesUnknownResult = true;
      return false;
    }
    if (auto [entry, isNew] = defined.emplace(result->name, &name); !isNew)
      diagnostics.error(name.span, quoted(result->name) + " is " + std::string(participle) + " twice",
                        {{entry->second->span, "the first time is here"}});
    name.symbol = &database.symbols.emplace_back(
        Symbol{Symbol::Result, result->name, result->node, size_t(result - version->results.data())});
    return true;
  }

  void resolveLower(Node &statement, const Defined &shaped, Defined &lowered) {
    bool isElementwise = statement.is(Syntax::LowerElements);
    if (isElementwise) {
      Scope scope(*this, "an element");
      declareTarget(statement[1]);
      if (std::ranges::count(statement[1].children, Syntax::Spread, &Node::kind) > 1)
        diagnostics.error(statement[1].span, "only one index may start with '*'");
      resolve(statement[2]);
    } else {
      resolve(statement[1]);
    }
    for (Node *name : resultsNamedBy(statement)) {
      if (name->isWildcard() && name != &statement[0])
        continue;
      if (!defineResult(*name, lowered, "lowered"))
        continue;
      if (isElementwise && !shaped.contains(name->text()) && !namesUnknownResult)
        diagnostics.error(name->span, quoted(name->text()) + " needs a 'shape' before its elements are lowered");
      name->symbol = declare(*name->symbol);
    }
  }

  void resolveVersion(const Version &current) {
    resolveDefaults((*current.node)[3]);
    version = &current;
    namesUnknownResult = false;
    Scope scope(*this);
    declareSignature();
    if (current.hasStatements())
      resolveBody(current.body());
    else
      resolve(current.body());
    version = nullptr;
  }

  void resolveBody(const Node &body) {
    Defined shaped, lowered;
    for (Node *statement : body.children) {
      if (statement->is(Syntax::Shape)) {
        resolve((*statement)[1]);
        for (Node *name : resultsNamedBy(*statement))
          if (defineResult(*name, shaped, "given a shape") && lowered.contains(name->text()))
            diagnostics.error(name->span, "a result's 'shape' comes before its 'lower'");
      } else if (statement->is(Syntax::Lower) || statement->is(Syntax::LowerElements)) {
        resolveLower(*statement, shaped, lowered);
      } else if (bindsTypeVariable(*statement)) {
        resolve((*statement)[1]);
        declareTarget((*statement)[0], Symbol::BoundType);
      } else if (!statement->is(Syntax::Example)) {
        resolve(*statement);
      }
    }
    for (const Port &result : version->results)
      if (!lowered.contains(result.name) && !namesUnknownResult)
        diagnostics.error(result.node->label, "the result " + quoted(result.name) + " is never lowered");
  }

  bool bindsTypeVariable(const Node &statement) const {
    return statement.is(Syntax::Let) && statement.text() == "let" && statement[0].is(Syntax::Name) &&
           findNamed(version->typeVariables, statement[0].text()) && !isBoundByOperand(statement[0].text(), false);
  }

  // Rewrites.

  /// A name that a pattern holds twice gets one symbol, and must match the same value.
  void bindPatternName(Node *name) {
    if (!name || name->isWildcard())
      return;
    const Local *earlier = findLocal(name->text());
    name->symbol =
        earlier && earlier->symbol->declaration ? earlier->symbol : declare({Symbol::Let, name->text(), name});
  }

  void resolvePattern(Node &pattern) {
    if (pattern.is(Syntax::OperandPattern))
      return bindPatternName(&pattern[1]);
    Node &callee = pattern[3];
    callee.symbol = database.findGlobal(callee.label, file.domain);
    if (!callee.symbol || !callee.symbol->op) {
      if (!callee.symbol || callee.symbol->role != Symbol::Broken)
        diagnostics.error(callee.span, quoted(callee.text()) + " is not an operator" +
                                           suggestion(callee.text(), database.globalNames()));
      callee.symbol = nullptr;
    }
    bindPatternName(pattern.optional(1));
    for (Node *operand : pattern[4].children)
      resolvePattern(*operand);
    checkUniqueLabels(pattern[5]);
    for (Node *attribute : pattern[5].children) {
      bool isRequired = attribute->is(Syntax::AttributePattern) && attribute->optional(0);
      if (isRequired)
        resolve((*attribute)[0]);
      if (attribute->children.back())
        bindPatternName(attribute->children.back());
      else if (!isRequired)
        bindPatternName(attribute);
    }
  }

  void resolveRewrite(const Node &rewrite) {
    declare({Symbol::Hardware, "cpu"});
    resolvePattern(rewrite[0]);
    resolveChildren(rewrite, 1);
  }

  Database &database;
  Diagnostics &diagnostics;
  const RuleFile &file;
  const Version *version = nullptr;
  bool namesUnknownResult = false;
  std::vector<std::string_view> locals;
  std::unordered_map<std::string_view, std::vector<Local>> visible;
  /// The innermost construct that carries no variables: the height of `locals` at its start, and its name.
  std::pair<size_t, std::string_view> barrier;
};

} // namespace

void resolveNames(Database &database) {
  for (const RuleFile &file : database.files)
    Resolver(database, file).run();
}

} // namespace onnxrule::dsl
