// Values that live behind a handle at run time: sequences, optionals, maps, and tensors of run-time rank.
#pragma once

#include "gen/stage/values/Scalars.h"

namespace onnxrule::stage {

/// One bit for each rank that a tensor may have.
using Ranks = uint64_t;
constexpr Ranks anyRank = ~Ranks{0};

/// What is known about a container or a tensor when the model is compiled.
struct Outline {
  /// As in Port.
  std::vector<Port::Kind> nesting;
  DType type = DType::F32;
  DType keyType = DType::I64;
  /// Of the innermost tensors. None at all means that there is no such tensor, and then the types are only a guess.
  Ranks ranks = 0;
  /// Where there is one rank: its dims, with null for those that vary.
  Exprs dims;

  bool operator==(const Outline &) const = default;
  [[nodiscard]] bool isRankedTensor() const;
  /// Of a sequence's items or an optional's content.
  [[nodiscard]] Outline inner() const;
  [[nodiscard]] Outline within(Port::Kind container) const;
  /// Forgets the dims that use Vars made in a region.
  void leave(const Region &inner);
};

struct Boxed {
  Outline outline;
  /// Null while the contents are at hand.
  Expr handle = nullptr;
  /// A sequence's items, an optional's content if it has one, or a map's keys and values.
  Values contents;
};

/// Whether it has an Outline.
bool isObject(Value value);
Outline outlineOf(Value value);
Outline outlineOf(const Port &port);
/// Covers both. A value that is not optional counts as an optional that has it.
Outline join(Outline left, Outline right);

Expr handleOf(Value value);
Value fromHandle(Expr handle, const Outline &outline);
/// Stages `use` once for each rank that an Unranked value may have.
Value forEachRank(Value unranked, Callback<Value> use);

Value sequenceLength(Value sequence);
Value sequenceItem(Value sequence, Value position);
/// Part 0 is the keys, and part 1 the values.
Value mapPart(Value map, int part);
Value rankOf(Value unranked);

} // namespace onnxrule::stage
