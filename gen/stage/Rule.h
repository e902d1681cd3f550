// Everything that the C++ generated from a rule calls. Each expression of the language becomes one expression over
// Values, each block a `[&]` lambda that returns a Value (`none` if it has no last expression), and each `let` and
// `var` a local Value. Lambdas may run any number of times. Any function here may throw CompileError.
#pragma once

#include "gen/stage/Descriptor.h"

namespace onnxrule::stage {

// Source locations.

/// Stands first in each generated function and closure, so that errors can list the calls that led to them.
struct Frame {
  Frame(const char *file, int line);
  Frame(const Frame &) = delete;
  Frame &operator=(const Frame &) = delete;
  ~Frame();
};
/// Says which line of the innermost Frame's file runs next.
void at(int line);

// Operators. They work on scalars, lists and tensors.

Value operator+(Value left, Value right);
Value operator-(Value left, Value right);
Value operator*(Value left, Value right);
Value operator/(Value left, Value right);
Value operator%(Value left, Value right);
Value operator&(Value left, Value right);
Value operator|(Value left, Value right); ///< Also joins types and type sets.
Value operator^(Value left, Value right);
Value operator<<(Value left, Value right);
Value operator>>(Value left, Value right);
Value operator<(Value left, Value right);
Value operator<=(Value left, Value right);
Value operator>(Value left, Value right);
Value operator>=(Value left, Value right);
Value operator-(Value operand);
Value operator~(Value operand);
Value floorDiv(Value left, Value right); ///< `//`
Value equal(Value left, Value right);    ///< `==`
Value notEqual(Value left, Value right);
Value isIn(Value item, Value collection); ///< `in`, for a list, tuple, type set or text.
Value concat(Value left, Value right);    ///< `++`
Value range(Value first, Value end);      ///< `..`
Value logicalNot(Value operand);
/// `and`, and the links of a chain of comparisons: `a < b < c` is `logicalAnd(a < b, [&] { return b < c; })`.
Value logicalAnd(Value left, Thunk right);
Value logicalOr(Value left, Thunk right);
Value orElse(Value value, Thunk fallback); ///< `value ?? fallback`

// Access.

Value index(Value base, Items indices);                   ///< `base[i, *j]`
Value indexOr(Value base, Items indices, Thunk fallback); ///< `base[i, *j] ?? fallback`
Value slice(Value base, Value first, Value end);          ///< `base[first:end]`, with `none` for a missing bound.
Value field(Value base, std::string_view name);
/// The `count` parts of a tuple or list, for `let (a, b)` and `lower Y[n, *o]`. Part `starAt`, if any, is a list.
Args unpack(Value whole, size_t count, int starAt = -1);

/// A comprehension is `Value xs = newList(); for (Value x : itemsOf(...)) if (keeps(...)) push(xs, ...);`.
Value newList();
void push(Value list, Value item);
/// The value of a filter, which must be known.
bool keeps(Value condition);

/// `"a {x} b"` is `interpolate({text("a "), x, text(" b")})`.
Value interpolate(Items parts);

// Functions. A `fn` may be a C++ function of Values, called directly; as a value it needs an entry that takes Args.

using Entry = Value (*)(Args);
Value function(Entry entry);
Value newClosure(Value (*entry)(const void *, Args), const void *captures, size_t size);
/// `fn(a, b) => a + b` is `closure([=](Args args) { expectArguments(args, 2, 2); return args[0] + args[1]; })`. The
/// lambda captures only Values, by copy.
template <typename Lambda> Value closure(const Lambda &lambda) {
  return newClosure([](const void *self, Args args) -> Value { return (*static_cast<const Lambda *>(self))(args); },
                    &lambda, sizeof lambda);
}
void expectArguments(Args args, size_t fewest, size_t most);
/// Calls a function or a graph, or converts to an element type.
Value call(Value callee, Items arguments);
/// `call(builtin::len, {xs})`
Value call(Entry callee, Items arguments);
/// Calls the newest version of an operator. An attribute without a name is `..record`; `output_count` is passed as one.
Value callOperator(std::string_view domain, std::string_view name, Items operands,
                   std::initializer_list<Field> attributes = {});

// Control.

/// The `var`s declared outside a construct that are assigned inside it, at any depth.
using Vars = std::initializer_list<Value *>;

/// Also serves `match`: an arm's condition is `isIn(subject, list({patterns}))`, and the last arm needs none.
Value ifElse(Value condition, Vars assigned, Thunk then, Thunk otherwise);
void ifThen(Value condition, Vars assigned, Thunk then);

/// Gets one Value for each binder: an index for `k < n`, and a list of them for `*j < shape`.
using Body = Callback<Args>;
/// `for k < n, *j < shape { }` is `forLoop({n, shape}, {&total}, [&](Args binders) { ...; return none; })`. Extents are
/// not spread, here or below.
void forLoop(Items extents, Vars assigned, Body body);
void parallelFor(Items extents, Vars assigned, Body body);
void whileLoop(Vars assigned, Thunk condition, Thunk body);

/// `message` gives text or `interpolate(...)`.
void verify(Value condition, Thunk message);

// Tensors and reductions.

Value makeTensor(Items extents, Body element);

enum class Reducer : uint8_t { Sum, Product, Max, Min, Any, All };
/// `initial` is `none` without a `from`.
Value reduce(Reducer reducer, Items extents, Value initial, Body term);
Value reduceWith(Value combiner, Items extents, Value initial, Body term);

/// `update(a = x, b = y) { }`. The body gets the tensors being updated.
Value update(Items initial, Body body);
/// `tensor[indices] = value`
void store(Value tensor, Items indices, Value value);

// Rewrite patterns. See also Call.

/// The call that made `operand` as its first result, if it is of the newest version of that operator and, unless
/// `mayBeShared`, nothing else uses it. Otherwise null.
const Call *producerOf(Value operand, std::string_view domain, std::string_view name, bool mayBeShared);
/// For `known name`. False for `none`.
bool isKnown(Value value);
/// Whether a condition is known to hold: `when c` is `holds(c)`, and `attr = literal` is `holds(equal(attr, literal))`.
bool holds(Value condition);
/// Notes why a rewrite does not fire, and gives `none`. `step` counts the tests that it passed.
Value missed(int step, std::string_view reason);
/// The same for a part of the `when`, whose value is `condition`.
Value missed(int step, std::string_view source, Value condition);
/// `cpu`
Value hardware();

/// The built-in functions, under their names in the language.
namespace builtin {
// NOLINTBEGIN(readability-identifier-naming)
Value known(Args), is_known(Args), proven(Args), error(Args), print(Args);
Value abs(Args), sqrt(Args), floor(Args), ceil(Args), round(Args), min(Args), max(Args), rem(Args), bitcast(Args),
    type_of(Args);
Value len(Args), sum(Args), product(Args), any(Args), all(Args), zip(Args), enumerate(Args), reverse(Args),
    repeat(Args), replace(Args), index_of(Args), flatten(Args), sorted(Args);
Value tensor(Args), list(Args), map(Args), broadcast(Args), broadcast_index(Args), argsort(Args);
Value sequence(Args), is_sequence(Args), insert(Args), erase(Args), append(Args), stack(Args);
Value some(Args), nothing(Args), has_value(Args), value_of(Args), make_map(Args);
Value chars(Args), split(Args), join(Args), fresh_seed(Args);
Value byte_count(Args), find_space(Args), substring(Args), find_text(Args), lowercase(Args), uppercase(Args),
    full_match(Args), decode_image(Args);
// NOLINTEND(readability-identifier-naming)
} // namespace builtin

} // namespace onnxrule::stage
