#include "dsl/Format.h"

#include "dsl/Syntax.h"

#include <algorithm>
#include <stdexcept>
#include <unordered_map>
#include <unordered_set>

namespace onnxrule::dsl {
namespace {

using Position = const char *;

bool isOneOf(std::string_view token, std::initializer_list<std::string_view> choices) {
  return std::ranges::count(choices, token) > 0;
}
bool opens(std::string_view token) { return isOneOf(token, {"(", "[", "{"}); }
bool closes(std::string_view token) { return isOneOf(token, {")", "]", "}"}); }

/// What the syntax tree says about the tokens, by where they start.
struct Roles {
  /// A stretch whose later lines are indented from the line of `anchor`.
  struct Scope {
    Position end, anchor;
    size_t step = 2;
  };
  std::unordered_map<Position, std::vector<Scope>> scopes;
  /// For a closing brace, the start of the construct that it ends. For the end of an `if`'s block, that of the `if`.
  std::unordered_map<Position, Position> owners, ifs;
  std::unordered_map<Position, size_t> literalSizes;
  /// Where a value starts, and where one that an operator follows ends.
  std::unordered_set<Position> valueStarts, leftEnds;

  void addScope(const Node &node) {
    scopes[node.span.text.begin()].push_back({node.span.text.end(), node.span.text.begin()});
  }

  void visit(const Node &node) {
    std::string_view text = node.span.text;
    if (node.is(Syntax::String) || node.is(Syntax::Float)) {
      // Parentheses may stand around it.
      Position begin = node.label.text.begin();
      literalSizes[begin] = node.label.text.size();
    }
    if (!node.is(Syntax::Group))
      valueStarts.insert(text.begin());
    if (node.is(Syntax::String))
      return;
    markOperators(node);
    markScopes(node);
    for (const Node *child : node.children)
      if (child)
        visit(*child);
  }

  void markOperators(const Node &node) {
    if (node.is(Syntax::Bound) || (node.is(Syntax::Binary) && node.text() != ".."))
      leftEnds.insert(node[0].span.text.end());
    for (size_t i = 0; node.is(Syntax::Comparison) && i + 1 < node.children.size(); i += 2)
      leftEnds.insert(node[i].span.text.end());
  }

  void markScopes(const Node &node) {
    Position begin = node.span.text.begin();
    if (node.is(Syntax::Operator))
      scopes[begin].push_back({node[7].span.text.begin(), begin, 4});
    if (node.is(Syntax::If))
      ifs[node[1].span.text.end()] = begin;
    if (node.is(Syntax::Match) || node.is(Syntax::Attributes))
      owners[node.span.text.end() - 1] = begin;
    bool holdsLines =
        node.is(Syntax::Block) || node.is(Syntax::Rewrite) || node.is(Syntax::Match) || node.is(Syntax::Attributes);
    for (const Node *child : node.children) {
      if (child && holdsLines)
        addScope(*child);
      if (child && child->is(Syntax::Block) && !holdsLines && !node.is(Syntax::Group) && !node.is(Syntax::List))
        owners[child->span.text.end() - 1] = begin;
    }
  }
};

struct Token {
  std::string_view text;
  size_t breaksBefore = 0;
  bool endsLine = false;
  /// For an opening bracket, the closing one.
  Position partner = nullptr;

  bool isComment() const { return text.starts_with('#'); }
};

size_t sizeOfToken(std::string_view rest, const Roles &roles) {
  auto isWordy = [](char byte) { return std::isalnum(byte & 0xFF) || byte == '_'; };
  if (auto literal = roles.literalSizes.find(rest.begin()); literal != roles.literalSizes.end())
    return literal->second;
  if (rest[0] == '#')
    return rest.substr(0, rest.find('\n')).find_last_not_of(" \t") + 1;
  if (isWordy(rest[0]))
    return std::ranges::find_if_not(rest, isWordy) - rest.begin();
  for (std::string_view sign : {"...", "..", "??", "==", "!=", "<=", ">=", "=>", "->", "++", "//", "<<", ">>"})
    if (rest.starts_with(sign))
      return sign.size();
  return 1;
}

std::vector<Token> tokensOf(std::string_view rest, const Roles &roles) {
  std::vector<Token> tokens;
  std::vector<size_t> open;
  for (size_t start; (start = rest.find_first_not_of(" \t\n")) != std::string_view::npos;) {
    size_t breaks = std::ranges::count(rest.substr(0, start), '\n');
    std::string_view text = rest.substr(start, sizeOfToken(rest.substr(start), roles));
    if (opens(text))
      open.push_back(tokens.size());
    if (closes(text)) {
      tokens[open.back()].partner = text.begin();
      open.pop_back();
    }
    if (!tokens.empty())
      tokens.back().endsLine = breaks > 0;
    tokens.push_back({text, breaks});
    rest.remove_prefix(start + text.size());
  }
  return tokens;
}

class Printer {
public:
  Printer(const SourceFile &file, Roles &roles) : file(file), roles(roles), indents(file.lineCount() + 1) {}

  std::string print(const std::vector<Token> &tokens) {
    for (const Token &token : tokens) {
      while (!scopes.empty() && scopes.back().end <= token.text.begin())
        scopes.pop_back();
      bool isInfix = roles.leftEnds.contains(previous.end()) || isOneOf(token.text, {"=", "=>", "->", "|", "@", "=="});
      if (token.breaksBefore > 0 || out.empty())
        startLine(token);
      else if (token.isComment())
        out += "    ";
      else if (followsInfix || isInfix || isSpacedFromPrevious(token.text))
        out += ' ';
      out += token.text;
      isAfterOpening = opens(token.text);
      if (token.isComment())
        continue;
      enterScopes(token);
      previous = token.text;
      followsInfix = isInfix;
    }
    return out.empty() ? out : out + '\n';
  }

private:
  size_t &indentAt(Position position) { return indents[file.lineOf(position)]; }

  void enterScopes(const Token &token) {
    Position begin = token.text.begin();
    if (auto starting = roles.scopes.find(begin); starting != roles.scopes.end())
      scopes.insert(scopes.end(), starting->second.begin(), starting->second.end());
    if (closes(token.text))
      brackets.pop_back();
    if (!token.partner)
      return;
    auto owner = roles.owners.find(token.partner);
    // A signature that goes on stands apart from the body, unless its parentheses have lines of their own.
    bool isSignature = !scopes.empty() && scopes.back().step > 2 && token.text == "(" && !token.endsLine;
    scopes.push_back(isSignature
                         ? Roles::Scope{token.partner + 1, scopes.back().anchor, scopes.back().step}
                         : Roles::Scope{token.partner + 1, owner == roles.owners.end() ? begin : owner->second});
    brackets += token.text;
  }

  size_t indentOf(const Token &token) {
    if (scopes.empty())
      return 0;
    // An `else` stands under its `if`, where that starts a line.
    if (auto start = roles.ifs.find(previous.end()); token.text == "else" && start != roles.ifs.end())
      if (std::string_view line = file.line(file.lineOf(start->second));
          isOneOf(line.substr(line.find_first_not_of(" \t"), 3), {"if ", "els"}))
        return indentAt(start->second);
    return indentAt(scopes.back().anchor) + (closes(token.text) ? 0 : scopes.back().step);
  }

  void startLine(const Token &token) {
    bool keepsGap = token.breaksBefore > 1 && !isAfterOpening && !closes(token.text);
    out.append(out.empty() ? 0 : 1 + keepsGap, '\n');
    out.append(indentAt(token.text.begin()) = indentOf(token), ' ');
  }

  /// Where neither is an infix operator.
  bool isSpacedFromPrevious(std::string_view token) const {
    if (isOneOf(previous, {"(", "["}) || isOneOf(token, {")", "]", ",", ";"}) || (previous == "{" && token == "}"))
      return false;
    if (isOneOf(previous, {",", ";"}))
      return true;
    if (previous == ":")
      return !brackets.ends_with('[');
    if (isOneOf(previous, {"*", "-", "~", ".", "..", "<"}) ||
        isOneOf(token, {":", "?", ".", "..", "...", "<", ">", ">>"}))
      return false;
    return !isOneOf(token, {"(", "["}) || roles.valueStarts.contains(token.begin());
  }

  const SourceFile &file;
  Roles &roles;
  /// By line of the source.
  std::vector<size_t> indents;
  std::vector<Roles::Scope> scopes;
  std::string brackets, out;
  /// The last token that is no comment.
  std::string_view previous;
  bool followsInfix = false, isAfterOpening = false;
};

bool isSameTree(const Node *left, const Node *right) {
  if (!left || !right)
    return left == right;
  return left->kind == right->kind && std::ranges::equal(left->children, right->children, isSameTree);
}

} // namespace

std::optional<std::string> format(const SourceFile &file, Diagnostics &diagnostics) {
  NodeArena arena;
  size_t errors = diagnostics.count();
  std::vector<Node *> declarations = parse(file, arena, diagnostics);
  if (diagnostics.count() > errors)
    return std::nullopt;
  Roles roles;
  for (const Node *declaration : declarations) {
    roles.addScope(*declaration);
    roles.visit(*declaration);
  }
  SourceFile formatted(file.path, Printer(file, roles).print(tokensOf(file.text, roles)));
  Diagnostics unexpected;
  if (!std::ranges::equal(declarations, parse(formatted, arena, unexpected), isSameTree))
    throw std::runtime_error("internal error: formatting would change what " + file.path + " means");
  return formatted.text;
}

} // namespace onnxrule::dsl
