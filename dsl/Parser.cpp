#include "dsl/Grammar.h"

#include <cctype>

namespace onnxrule::dsl {
namespace grammar {
namespace {

std::string describeToken(std::string_view rest) {
  constexpr size_t longest = 40;
  if (rest.empty())
    return "the end of the file";
  if (rest[0] == '\n')
    return "the end of the line";
  if (!std::isprint(rest[0] & 0xFF))
    return "a character that is not printable ASCII";
  size_t size = 0;
  while (size < std::min(rest.size(), longest) && (std::isalnum(rest[size] & 0xFF) || rest[size] == '_'))
    ++size;
  return dsl::quoted(rest.substr(0, std::max<size_t>(size, 1)));
}

} // namespace

void State::skipSpace(Input &in) const {
  while (!in.empty()) {
    char next = in.peek_char();
    if (next == '#')
      in.bump(std::find(in.current(), in.end(), '\n') - in.current());
    else if (next == ' ' || next == '\t' || (next == '\n' && context.linesContinue))
      in.bump();
    else
      return;
  }
}

void State::reduce(Syntax kind, size_t base, Span span) {
  Node &node = arena.emplace_back(Node{kind, span, label.file ? label : span, {stack.begin() + base, stack.end()}});
  for (const Node *child : node.children)
    if (child)
      node.depth = std::max(node.depth, child->depth + 1);
  // Each case, link or clause of these stands inside the one before it.
  if (kind == Match || kind == Comparison || kind == Comprehension)
    node.depth += node.children.size();
  if (node.depth > maxNesting)
    tooDeep(span.text.begin());
  stack.resize(base);
  stack.push_back(&node);
}

void State::expected(Input &in, std::string_view what) {
  skipSpace(in);
  Input rest(in.current(), in.end(), "");
  std::string found = attempt<Reserved>(rest, *this) ? ", but found the keyword " : ", but found ";
  throw SyntaxError{in.current(), "expected " + std::string(what) + found + describeToken({in.current(), in.size()})};
}

void State::tooDeep(const char *position) {
  throw SyntaxError{position, "this nests more than " + std::to_string(maxNesting) + " deep; name a part with 'let'"};
}

} // namespace grammar

std::vector<Node *> parse(const SourceFile &file, NodeArena &arena, Diagnostics &diagnostics) {
  using namespace grammar;
  std::vector<Node *> declarations;
  const char *position = file.text.data(), *end = position + file.text.size();
  auto consume = [&]<typename Rule>(const char *from) {
    Input in(from, end, "");
    State state{file, arena};
    tao::pegtl::parse<Rule>(in, state);
    declarations.insert(declarations.end(), state.stack.begin(), state.stack.end());
    return in.current();
  };
  while ((position = consume.operator()<Lines>(position)) != end) {
    try {
      position = consume.operator()<NextDeclaration>(position);
    } catch (const SyntaxError &error) {
      diagnostics.error({&file, {error.position, error.position}}, error.message);
      // Its name stays declared, so that its uses are not reported too.
      consume.operator()<BrokenDeclaration>(position);
      position = consume.operator()<Resynchronize>(std::max(position, error.position - (error.position > position)));
    }
  }
  return declarations;
}

} // namespace onnxrule::dsl
