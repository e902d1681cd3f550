// PEGTL rules that skip space, build the syntax tree and report errors. Grammar.h is written in them.
#pragma once

#include "dsl/Syntax.h"

#include <algorithm>
#include <tao/pegtl.hpp>
#include <utility>

namespace onnxrule::dsl::grammar {

using namespace tao::pegtl;
using Input = memory_input<tracking_mode::lazy, eol::lf, const char *>;

/// The deepest that brackets, and chains of operators, may nest.
constexpr size_t maxNesting = 128;

struct SyntaxError {
  const char *position;
  std::string message;
};

/// Where the parser stands, which decides what a line end and a `{` mean.
struct Context {
  bool linesContinue = false;
  /// Between `if`, `for`, `while` or `match` and the `{` that it awaits.
  bool awaitsBlock = false;
};

struct State {
  const SourceFile &file;
  NodeArena &arena;
  /// Finished nodes that wait for their parent.
  std::vector<Node *> stack;
  Span label;
  Context context;
  size_t nesting = 0;

  Span span(const char *begin, const char *end) const { return {&file, {begin, end}}; }
  void skipSpace(Input &in) const;
  /// Replaces the nodes on the stack from `base` up by their parent.
  void reduce(Syntax kind, size_t base, Span span);
  [[noreturn]] void expected(Input &in, std::string_view what);
  [[noreturn]] static void tooDeep(const char *position);
};

template <size_t Size> struct Literal {
  char characters[Size];
  consteval Literal(const char (&text)[Size]) { std::copy_n(text, Size, characters); }
  constexpr std::string_view view() const { return {characters, Size - 1}; }
};

/// Matches `Rules` in order, and leaves the input and the stack as they were if one fails.
template <typename... Rules> bool attempt(Input &in, State &state) {
  auto marker = in.mark<rewind_mode::required>();
  size_t height = state.stack.size();
  if (marker((normal<Rules>::template match<apply_mode::nothing, rewind_mode::required, nothing, normal>(in, state) &&
              ...)))
    return true;
  state.stack.resize(height);
  return false;
}

/// Makes a PEGTL rule of a class with `static bool run(Input &, State &)`.
template <typename Rule> struct Custom {
  using rule_t = Rule;
  using subs_t = empty_list;
  template <apply_mode, rewind_mode, template <typename...> class, template <typename...> class>
  static bool match(Input &in, State &state) {
    return Rule::run(in, state);
  }
};

struct Space : Custom<Space> {
  static bool run(Input &in, State &state) {
    state.skipSpace(in);
    return true;
  }
};

template <Literal Text> struct Exactly : Custom<Exactly<Text>> {
  static bool run(Input &in, State &) {
    if (!std::string_view(in.current(), in.size()).starts_with(Text.view()))
      return false;
    in.bump(Text.view().size());
    return true;
  }
};

/// Sets the label of the node being built to the text of `Rule`.
template <typename Rule> struct Label : Custom<Label<Rule>> {
  static bool run(Input &in, State &state) {
    auto marker = in.mark<rewind_mode::required>();
    state.skipSpace(in);
    const char *begin = in.current();
    if (!attempt<Rule>(in, state))
      return false;
    state.label = state.span(begin, in.current());
    return marker(true);
  }
};

/// Makes a node of what `Rules` push. With `TakesPrevious`, the node before them is its first child.
template <Syntax Kind, bool TakesPrevious, typename... Rules>
struct Reduce : Custom<Reduce<Kind, TakesPrevious, Rules...>> {
  static bool run(Input &in, State &state) {
    size_t base = state.stack.size() - TakesPrevious;
    Input start(in.current(), in.end(), "");
    Span outerLabel = std::exchange(state.label, {});
    bool matched = attempt<Rules...>(in, state);
    if (matched) {
      state.skipSpace(start);
      const char *begin = TakesPrevious ? state.stack[base]->span.text.data() : start.current();
      state.reduce(Kind, base, state.span(std::min(begin, in.current()), in.current()));
    }
    state.label = outerLabel;
    return matched;
  }
};
template <Syntax Kind, typename... Rules> using Make = Reduce<Kind, false, Rules...>;
template <Syntax Kind, typename... Rules> using Extend = Reduce<Kind, true, Rules...>;

/// Pushes a null child if `Rules` don't match.
template <typename... Rules> struct Maybe : Custom<Maybe<Rules...>> {
  static bool run(Input &in, State &state) {
    if (!attempt<Rules...>(in, state))
      state.stack.push_back(nullptr);
    return true;
  }
};

/// Makes a Text node of exactly what `Rule` matches, space included.
template <typename Rule> struct Verbatim : Custom<Verbatim<Rule>> {
  static bool run(Input &in, State &state) {
    const char *begin = in.current();
    if (!attempt<Rule>(in, state))
      return false;
    Span span = state.span(begin, in.current());
    state.stack.push_back(&state.arena.emplace_back(Node{Syntax::Text, span, span}));
    return true;
  }
};

/// Widens the last node's span to all of `Rules`, so that it holds the parentheses around it.
template <typename... Rules> struct Widened : Custom<Widened<Rules...>> {
  static bool run(Input &in, State &state) {
    Input start(in.current(), in.end(), "");
    if (!attempt<Rules...>(in, state))
      return false;
    state.skipSpace(start);
    state.stack.back()->span = state.span(start.current(), in.current());
    return true;
  }
};

template <Literal What, typename... Rules> struct Expect : Custom<Expect<What, Rules...>> {
  static bool run(Input &in, State &state) {
    if (!attempt<Rules...>(in, state))
      state.expected(in, What.view());
    return true;
  }
};

/// Guards every rule that can hold itself.
template <typename... Rules> struct Nested : Custom<Nested<Rules...>> {
  static bool run(Input &in, State &state) {
    if (++state.nesting > maxNesting)
      State::tooDeep(in.current());
    bool matched = attempt<Rules...>(in, state);
    --state.nesting;
    return matched;
  }
};

template <Context Inner, typename... Rules> struct Within : Custom<Within<Inner, Rules...>> {
  static bool run(Input &in, State &state) {
    Context outer = std::exchange(state.context, Inner);
    bool matched = attempt<Rules...>(in, state);
    state.context = outer;
    return matched;
  }
};

template <typename... Rules> struct BeforeBlock : Custom<BeforeBlock<Rules...>> {
  static bool run(Input &in, State &state) {
    bool outer = std::exchange(state.context.awaitsBlock, true);
    bool matched = attempt<Rules...>(in, state);
    state.context.awaitsBlock = outer;
    return matched;
  }
};

struct AwaitsBlock : Custom<AwaitsBlock> {
  static bool run(Input &, State &state) { return state.context.awaitsBlock; }
};

} // namespace onnxrule::dsl::grammar
