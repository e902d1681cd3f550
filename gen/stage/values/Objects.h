// What Values point at.
#pragma once

#include "gen/stage/values/Context.h"

#include <deque>

namespace onnxrule::stage {

/// A list, tuple or record.
struct Aggregate {
  Values items;
  std::vector<std::string_view> names;
  /// A list of constants that was indexed at run time, as a tensor.
  mutable Tensor *table = nullptr;
};

struct Closure {
  Value (*entry)(const void *, Args);
  const void *captures;
};

/// For each type of object, the function that frees those that were kept.
std::vector<void (*)()> &objectReleasers();

/// Keeps an object until a Builder ends.
template <typename T> T *keep(T object) {
  static auto *const kept = new std::deque<T>;
  if (kept->empty())
    objectReleasers().push_back([] { kept->clear(); });
  return &kept->emplace_back(std::move(object));
}

template <typename T> const T &objectOf(Value value) { return *static_cast<const T *>(value.object); }

inline bool hasItems(Value value) { return value.is(Kind::List) || value.is(Kind::Tuple); }
inline bool isAggregate(Value value) { return hasItems(value) || value.is(Kind::Record); }
inline Args argsOf(const Values &values) { return {values.data(), values.size()}; }
inline const Values &partsOf(Value aggregate) { return objectOf<Aggregate>(aggregate).items; }
/// Writes out each `spread`.
Values expand(Items items);
Value tupleOf(Values items);
/// An aggregate of the same kind and field names.
Value withParts(Value aggregate, Values parts);
Value listOf(ExprSpan exprs);
/// Whether both are the very same value, whatever it turns out to be at run time.
bool isIdentical(Value left, Value right);

/// "a list", for errors.
std::string kindOf(Value value);
/// Rejects a value that is not of this kind.
Value expect(Value value, Kind kind);
std::string_view textOf(Value value);
DType typeOf(Value value);
/// Of a type or a type set.
TypeSet typesOf(Value value);

} // namespace onnxrule::stage
