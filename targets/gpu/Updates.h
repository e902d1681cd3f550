// Finds the parallelism in work that rules write as serial: updates, scans, scatters, sorts and long reductions.
#pragma once

#include "gen/stage/Program.h"

#include <unordered_set>

namespace onnxrule::gpu {

/// The loops that enclose all of an Update's body and carry nothing.
struct UpdateNest {
  /// Those whose steps touch different elements, whatever the others do.
  stage::Exprs grid;
  stage::Exprs serial;
  const stage::Block *body;
};
UpdateNest nestOf(const stage::Update &update);

stage::Block nestInLoops(stage::ExprSpan indices, bool isParallel, stage::Block body);

/// Rewrites each long scan, compaction and scatter as maps, a Sort and an Update with a wide grid. Gives the first
/// tensors of those Updates.
std::unordered_set<const stage::Tensor *> parallelizeUpdates(stage::Program &program);

/// Rewrites each Sort of numbers as a loop of merges, in which each element finds its own source.
void parallelizeSorts(stage::Program &program);

/// Splits each reduction that is too long for one workgroup in two maps. Those that the host would run over a large
/// tensor become maps first.
void parallelizeReductions(stage::Program &program);

/// Whether it involves text or calls the runtime.
bool needsHost(stage::Expr expr);
bool needsHost(stage::Statement &statement);

/// Lets `expand` append statements ahead of each one of the host's blocks, which is dropped if it gives true.
void expandStatements(stage::Program &program, const std::function<bool(stage::Statement &, stage::Block &)> &expand);
/// Appends a map of `value` over `indices`, and gives the Load that stands for it.
stage::Expr computeInto(stage::Block &block, stage::Expr value, stage::ExprSpan indices, const std::string &origin);

} // namespace onnxrule::gpu
