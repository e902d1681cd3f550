// Which part of a tensor a part of a map reads.
#pragma once

#include "gen/stage/Program.h"

namespace onnxrule::kernels {

/// Some neighbouring positions of an axis.
struct Span {
  stage::Expr start, extent;
  /// The most that the extent can be. It is a constant, unless this is the whole axis.
  stage::Expr room;
  /// Whether it may reach past an end of the axis.
  bool overhangs = false;

  static Span whole(stage::Expr dim) { return {stage::intConst(0), dim, dim}; }
  [[nodiscard]] bool isWhole() const { return stage::isConst(start); }
  bool operator==(const Span &) const = default;
};

/// A span for each axis.
using Region = std::vector<Span>;

/// What `load` reads while `reader` computes `region`, if that is a box.
std::optional<Region> regionRead(const stage::Tensor *reader, const Region &region, stage::Expr load);

/// The smallest region that holds both, if they keep their distance.
std::optional<Region> hull(Region first, const Region &second);

} // namespace onnxrule::kernels
