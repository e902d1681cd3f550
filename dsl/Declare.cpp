// Enters the top-level names into the database, and reads the signatures of operators.
#include "dsl/Database.h"

#include <algorithm>

namespace onnxrule::dsl {
namespace {

class Declarer {
public:
  explicit Declarer(Database &database) : database(database), diagnostics(database.diagnostics) {}

  void run() {
    for (const ElementType &type : elementTypes())
      add({.role = Symbol::ElementType, .name = type.name, .position = size_t(type.code), .types = type.mask()});
    for (const Builtin &builtin : builtins())
      add({.role = Symbol::Builtin, .name = builtin.name, .position = size_t(&builtin - builtins().data())});
    for (RuleFile &file : database.files)
      declareFile(file);
    for (RuleFile &file : database.files)
      for (const Node *declaration : file.declarations)
        if (declaration->is(Syntax::Broken)) {
          brokenNames.insert(declaration->text());
          if (!database.globals.contains(declaration->text()))
            add({Symbol::Broken, declaration->text(), declaration});
        }
    for (Symbol &symbol : database.symbols) {
      if (symbol.role == Symbol::TypeSet)
        typesOf(symbol, symbol.declaration->label);
      if (symbol.role == Symbol::AttributeGroup)
        for (const Node *member : symbol.declaration->children)
          groups[&symbol].push_back(readAttribute(*member));
    }
    for (Version &version : database.versions)
      readSignature(version);
    for (Operator &op : database.operators)
      checkVersions(op);
  }

private:
  Symbol &add(Symbol symbol) {
    Symbol &added = database.symbols.emplace_back(symbol);
    database.globals.emplace(added.name, &added);
    return added;
  }

  void reportTwice(const Node &declaration, const Node *first) {
    if (!first)
      return diagnostics.error(declaration.label, quoted(declaration.text()) + " is built in; choose another name");
    diagnostics.error(declaration.label, quoted(declaration.text()) + " is declared twice",
                      {{first->label, "the other declaration is here"}});
  }

  /// What has the declaration's name already, unless that is the library's and the declaration hides it.
  const Symbol *findRival(const Node &declaration, std::string_view domain = "") const {
    const Symbol *other = database.findGlobal(declaration.label, domain);
    return other && other->declaration && !other->isOwn() && declaration.span.file->isOwn() ? nullptr : other;
  }

  void declare(const Node &declaration, Symbol::Role role) {
    if (const Symbol *other = findRival(declaration))
      return reportTwice(declaration, other->declaration);
    add({role, declaration.text(), &declaration});
  }

  void declareFile(RuleFile &file) {
    for (const Node *declaration : file.declarations) {
      switch (declaration->kind) {
      case Syntax::Domain:
        readDomain(file, *declaration);
        break;
      case Syntax::TypeSet:
        declare(*declaration, Symbol::TypeSet);
        break;
      case Syntax::Constant:
        declare(*declaration, Symbol::Constant);
        break;
      case Syntax::Function:
        declare(*declaration, Symbol::Function);
        break;
      case Syntax::Attributes:
        declare(*declaration, Symbol::AttributeGroup);
        break;
      case Syntax::Operator:
        declareVersion(file, *declaration);
        break;
      case Syntax::Rewrite:
        if (auto [entry, isNew] = rewrites.emplace(declaration->text(), declaration); !isNew)
          reportTwice(*declaration, entry->second);
        break;
      default:
        break;
      }
    }
  }

  void readDomain(RuleFile &file, const Node &declaration) {
    std::optional<std::string> domain = plainString(declaration[0]);
    auto isAllowed = [](char c) { return std::isalnum(c & 0xFF) || c == '.' || c == '_' || c == '-'; };
    if (!domain || !std::ranges::all_of(*domain, isAllowed))
      return diagnostics.error(declaration[0].span, "a domain has only letters, digits, '.', '_' and '-'");
    if (&declaration != file.declarations.front())
      return diagnostics.error(declaration.span, "'domain' must be the file's first declaration");
    file.domain = *domain == "ai.onnx" ? "" : *domain;
  }

  void declareVersion(RuleFile &file, const Node &declaration) {
    const Symbol *other = findRival(declaration, file.domain);
    if (other && !other->op)
      return reportTwice(declaration, other->declaration);
    Operator *&op = operators[{file.domain, declaration.text()}];
    if (!op) {
      op = &database.operators.emplace_back(Operator{file.domain, declaration.text()});
      add({.role = Symbol::Operator, .name = op->name, .declaration = &declaration, .op = op});
    }
    const Version *version = &database.versions.emplace_back(Version{&declaration, op});
    op->versions.push_back(version);
    file.versions.push_back(version);
  }

  /// Reports an unknown name or one of another role, and gives null.
  Symbol *findDeclared(const Node &name, std::initializer_list<Symbol::Role> roles, std::string_view what,
                       std::vector<std::string_view> candidates = {}) {
    auto fits = [&](const Symbol *symbol) { return std::ranges::count(roles, symbol->role) > 0; };
    if (Symbol *symbol = database.findGlobal(name.label); symbol && fits(symbol))
      return symbol;
    if (brokenNames.contains(name.text())) {
      usesBrokenName = true;
      return nullptr;
    }
    for (const auto &[candidate, symbol] : database.globals)
      if (fits(symbol))
        candidates.push_back(candidate);
    diagnostics.error(name.label,
                      quoted(name.text()) + " is not " + std::string(what) + suggestion(name.text(), candidates));
    return nullptr;
  }

  TypeMask typesOf(Symbol &set, Span use) {
    constexpr size_t longestChain = 64;
    if (set.types)
      return set.types;
    if (openSets.contains(&set) || openSets.size() > longestChain) {
      diagnostics.error(use, "the type set " + quoted(set.name) +
                                 (openSets.contains(&set) ? " is defined by itself" : " is nested too deeply"));
      return allElementTypes();
    }
    openSets.insert(&set);
    set.types = readTypes((*set.declaration)[0]);
    openSets.erase(&set);
    return set.types;
  }

  TypeMask readTypes(const Node &type, const std::vector<std::string_view> &variables = {}) {
    TypeMask types = 0;
    for (const Node *member : type.children) {
      Symbol *symbol = nullptr;
      if (!member->is(Syntax::NamedType) || !member->children.empty())
        diagnostics.error(member->span, "expected an element type or a set of them");
      else if (member->text() != "any")
        symbol = findDeclared(*member, {Symbol::ElementType, Symbol::TypeSet}, "an element type or a set of them",
                              variables);
      types |= symbol ? typesOf(*symbol, member->span) : allElementTypes();
    }
    return types;
  }

  ElementConstraint readElement(const Node &type, const Version &version, bool isResult) {
    if (type.children.size() == 1 && type[0].is(Syntax::NamedType) && type[0].children.empty()) {
      std::string_view name = type[0].text();
      if (const TypeVariable *variable = findNamed(version.typeVariables, name))
        return {name, variable->types};
      const Attribute *attribute = findNamed(version.attributes, name);
      if (isResult && attribute && attribute->kind == AttributeKind::Type)
        return {name, allElementTypes()};
    }
    return {"", readTypes(type, namesOf(version.typeVariables))};
  }

  /// The arguments of `name<...>`, or nothing if `type` is something else.
  static std::span<Node *const> argumentsOf(const Node &type, std::string_view name, size_t count) {
    if (type.children.size() == 1 && type[0].is(Syntax::NamedType) && type[0].text() == name &&
        type[0].children.size() == count)
      return type[0].children;
    return {};
  }

  Port readPort(const Node &node, const Version &version, bool isResult) {
    Port port{&node, node.text()};
    port.isPromoted = node.optional(0);
    port.isOptional = node.optional(1) && node[1].text() == "?";
    port.isVariadic = node.optional(1) && !port.isOptional;
    port.key.types = port.element.types = allElementTypes();
    const Node *element = &node[2];
    if (element->span.text == "value") {
      port.container = Container::Any;
    } else if (auto arguments = argumentsOf(*element, "map", 2); !arguments.empty()) {
      port.container = Container::Map;
      port.key = readElement(*arguments[0], version, isResult);
      element = arguments[1];
    } else {
      if (auto content = argumentsOf(*element, "optional", 1); !content.empty()) {
        port.container = Container::Optional;
        element = content[0];
      }
      if (auto content = argumentsOf(*element, "seq", 1); !content.empty()) {
        port.container = port.container == Container::Optional ? Container::OptionalSequence : Container::Sequence;
        element = content[0];
      }
    }
    if (port.container != Container::Any)
      port.element = readElement(*element, version, isResult);
    if (port.isPromoted && (isResult || port.isVariadic || port.container != Container::Tensor))
      diagnostics.error(node[0].span, "only an operand that is one tensor can be promoted");
    return port;
  }

  Attribute readAttribute(const Node &node) {
    Attribute attribute{&node, node.text()};
    attribute.isOptional = node.optional(0);
    if (attribute.isOptional && attribute.defaultValue())
      diagnostics.error(node[0].span, "an attribute with a default is never absent; drop the '?'");
    const Node *type = &node[1];
    attribute.isList = type->children.size() == 1 && (*type)[0].is(Syntax::ListType);
    if (attribute.isList)
      type = &(*type)[0][0];
    for (const Node *member : type->children)
      if (std::optional<std::string> choice = plainString(*member))
        attribute.choices.push_back(*choice);
    if (attribute.choices.size() == type->children.size()) {
      attribute.kind = AttributeKind::String;
      return attribute;
    }
    for (int kind = 0; kind <= int(AttributeKind::Graph); ++kind)
      if (type->span.text == nameOf(AttributeKind(kind))) {
        attribute.kind = AttributeKind(kind);
        return attribute;
      }
    diagnostics.error(type->span, "an attribute is an int, float, bool, string, type, tensor or graph, a list of "
                                  "them, or a choice of strings");
    return attribute;
  }

  int readOpset(const Node &number) {
    constexpr uint64_t largest = 1 << 20;
    uint64_t value = integerValue(number).value_or(0);
    if (value < 1 || value > largest)
      diagnostics.error(number.span, "an opset lies between 1 and " + std::to_string(largest));
    return static_cast<int>(std::min(value, largest));
  }

  void readOpsets(Version &version) {
    const Node &node = *version.node;
    for (const Node *mark : node[0].children)
      (mark->text() == "internal" ? version.isInternal : version.isRandom) = true;
    const Node *since = node.optional(5), *until = node.optional(6);
    if (version.isInternal && (since || until))
      return diagnostics.error((since ? since : until)->span, "an internal operator belongs to no opset");
    if (!version.isInternal && !since)
      return diagnostics.error(node.label,
                               quoted(node.text()) + " needs 'since' and its first opset after the results");
    if (since)
      version.since = readOpset(*since);
    if (until)
      version.until = readOpset(*until);
    if (until && *version.until <= version.since)
      diagnostics.error(until->span, "'until' must be above 'since': it names the first opset that is not covered");
  }

  std::vector<Port> readPorts(const Node &list, const Version &version, bool areResults) {
    std::vector<Port> ports;
    for (const Node *node : list.children) {
      ports.push_back(readPort(*node, version, areResults));
      if (ports.back().isVariadic && node != list.children.back())
        diagnostics.error(node->label, quoted(node->text()) + " takes the rest, so it must come last");
    }
    return ports;
  }

  void readSignature(Version &version) {
    size_t errors = diagnostics.count();
    usesBrokenName = false;
    const Node &node = *version.node;
    readOpsets(version);
    for (const Node *variable : node[1].children)
      version.typeVariables.push_back({variable, variable->text(), readTypes((*variable)[0])});
    for (const Node *item : node[3].children) {
      if (item->is(Syntax::Attribute)) {
        version.attributes.push_back(readAttribute(*item));
      } else if (const Symbol *group = findDeclared((*item)[0], {Symbol::AttributeGroup}, "a group of attributes")) {
        version.groups.push_back(group->declaration);
        std::ranges::copy(groups[group], std::back_inserter(version.attributes));
      }
    }
    version.operands = readPorts(node[2], version, false);
    version.results = readPorts(node[4], version, true);
    if (version.results.empty())
      diagnostics.error(node.label, "an operator needs at least one result");

    std::map<std::string_view, const Node *> names;
    auto checkUnique = [&](const auto &items) {
      for (const auto &item : items)
        if (auto [entry, isNew] = names.emplace(item.name, item.node); !isNew)
          reportTwice(*item.node, entry->second);
    };
    checkUnique(version.operands);
    checkUnique(version.attributes);
    names.clear();
    checkUnique(version.typeVariables);
    names.clear();
    checkUnique(version.results);
    version.isFaulty = usesBrokenName || diagnostics.count() > errors;
  }

  void checkVersions(Operator &op) {
    std::ranges::sort(op.versions, {},
                      [](const Version *version) { return std::pair(version->since, version->node->span.line()); });
    if (brokenNames.contains(op.name) || std::ranges::any_of(op.versions, &Version::isFaulty))
      return;
    for (size_t i = 1; i < op.versions.size(); ++i) {
      const Version &older = *op.versions[i - 1], &newer = *op.versions[i];
      std::vector<Remark> other = {{older.node->label, "the other version is here"}};
      if (older.isInternal || newer.isInternal)
        reportTwice(*newer.node, older.node);
      else if (!older.until || *older.until > newer.since)
        diagnostics.error((*newer.node)[5].span,
                          "two versions of " + quoted(op.name) + " cover opset " + std::to_string(newer.since), other);
      else if (*older.until < newer.since)
        diagnostics.error((*newer.node)[5].span,
                          "no version of " + quoted(op.name) + " covers opset " + std::to_string(*older.until), other);
    }
  }

  Database &database;
  Diagnostics &diagnostics;
  std::map<std::pair<std::string, std::string_view>, Operator *> operators;
  std::map<std::string_view, const Node *> rewrites;
  std::map<const Symbol *, std::vector<Attribute>> groups;
  std::set<std::string_view> brokenNames;
  std::set<const Symbol *> openSets;
  bool usesBrokenName = false;
};

} // namespace

void declareGlobals(Database &database) { Declarer(database).run(); }

} // namespace onnxrule::dsl
