// The state that rules act on: the block being built, the call being staged, and how faults are reported.
#pragma once

#include "gen/stage/Builder.h"
#include "gen/stage/Rule.h"

#include <map>
#include <unordered_set>
#include <utility>

namespace onnxrule::stage {

enum class Place : uint8_t { Graph, Element, Update };

/// A block under construction. In an element, its statements are later turned into expressions.
struct Region {
  /// A region inside the current one.
  Region(Place place, Expr path);
  Region();

  Region *parent;
  Place place;
  /// Where this code counts. It may also be evaluated elsewhere, so reads that could stray are guarded by it.
  Expr path;
  /// Vars with a larger id were made inside the region.
  uint32_t firstId;
  Block block;
  std::unordered_map<Expr, Expr> boundValues;
  std::unordered_set<Expr> verified;

  /// Whether the block does nothing but verify, so that it needs no statement around it.
  [[nodiscard]] bool onlyVerifies() const;
};

/// Sets a variable until the end of the scope.
template <typename T> class Scoped {
public:
  Scoped(T &variable, std::type_identity_t<T> value)
      : variable(variable), saved(std::exchange(variable, std::move(value))) {}
  Scoped(const Scoped &) = delete;
  Scoped &operator=(const Scoped &) = delete;
  ~Scoped() { variable = std::move(saved); }

private:
  T &variable;
  T saved;
};

/// What rewrite patterns need to know about a tensor.
struct Provenance {
  std::vector<const Call *> producers;
  int uses = 1;
};

struct Context {
  struct Location {
    const char *file;
    int line;
  };

  const Registry &registry;
  BuildOptions options;
  Program program;
  std::unique_ptr<Region> top;
  Region *region = nullptr;

  /// The node being staged, and the rule code that is running for it, outermost first.
  std::string nodeName;
  std::string_view operatorName;
  std::vector<Location> frames;

  std::vector<Tensor *> updating;
  std::map<std::pair<std::string, int>, Expr> namedDims;
  std::unordered_set<Expr> dimsFromData;
  std::unordered_map<const Tensor *, Provenance> provenance;
  /// See Bounds.h.
  std::unordered_set<Expr> unboundedDims;
  int learnedBounds = 0;
  int graphLoopDepth = 0;
  int rewriteDepth = 0;
  /// Of the innermost rewrite that is being tried.
  RewriteAttempt attempt;
  int64_t seedSites = 0;

  static inline Context *current = nullptr;
};

inline Context &context() { return *Context::current; }
inline Region &region() { return *context().region; }

/// Makes a region the current one until the end of the scope.
struct Enter : Scoped<Region *> {
  explicit Enter(Region &inner) : Scoped(context().region, &inner) {}
};

/// A CompileError that already names its node and rule.
struct RuleError : CompileError {
  explicit RuleError(const std::string &reason);
  /// The same fault, worded for a run.
  Message message;
  /// The `firstId` of the region whose Vars the message's arguments may use.
  uint32_t regionId;
  /// The model is at fault, so code that may never run just fails when it does. Otherwise the compiler can't go on.
  bool isFailure = false;
  /// It came out of a graph attribute.
  bool isFromGraph = false;
};

/// Reports what can't be compiled.
[[noreturn]] void reject(const std::string &reason);
/// Reports that the code being staged fails whenever it runs.
[[noreturn]] void fail(const Message &reason);
[[noreturn]] void fail(const std::string &reason);
/// The reason with the node's name before it, and the rule's line after it.
Message forRun(const Message &reason);
/// Plain text, in which no byte is taken for a mark.
Message plainMessage(std::string_view text);
/// The text with each argument spelled out.
std::string render(const Message &message);

void emit(Statement statement);
/// Moves the statements of an inner region to the current one.
void adopt(Region &inner);
/// Verifies at whichever stage can decide. `reason` gives text or a template.
void require(Expr condition, Thunk reason);
void requireGraph(std::string_view what);
/// Evaluates here and now, unless it is a constant.
Expr evaluateNow(Expr value, std::string_view name, Range range = {});
/// Evaluates a long sum or broadcast of sizes here and now, so that whatever builds on it need not repeat it.
Expr abbreviate(Expr value);
/// Verifies that it is a valid size, and binds it if it comes from data.
Expr bindDim(Expr dim);
/// Replaces reads of large known tensors by their elements.
Expr resolve(Expr expr);

} // namespace onnxrule::stage
