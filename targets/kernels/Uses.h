// Which tensors a statement reads and defines.
#pragma once

#include "gen/stage/Program.h"

#include <unordered_set>

namespace onnxrule::kernels {

using Tensors = std::vector<stage::Tensor *>;

/// The distinct Load nodes, in a fixed order.
stage::Exprs loadsIn(stage::Expr expr);

/// The tensor whose memory a Load reads.
inline stage::Tensor *sourceOf(stage::Expr load) {
  return load->tensor->storage != nullptr ? load->tensor->storage : load->tensor;
}

/// The tensor whose memory a map writes.
inline stage::Tensor *homeOf(stage::Tensor *map) { return map->layout.whole != nullptr ? map->layout.whole : map; }

/// Tensors that the statement takes whole, and therefore dense and row-major: what it carries, yields, copies or boxes.
Tensors wholeOperandsOf(stage::Statement &statement);
/// Those of all statements, and the outputs.
std::unordered_set<const stage::Tensor *> pinnedTensorsOf(stage::Program &program);
/// The whole operands, and the tensors that its own expressions load. Statements inside it are not counted.
Tensors operandsOf(stage::Statement &statement);
/// The tensors and Vars that it defines for later statements.
std::vector<stage::Operand> resultsOf(stage::Statement &statement);

Tensors tensorsAmong(const std::vector<stage::Operand> &operands);

/// The map that a statement computes, or null.
stage::Tensor *mapOf(stage::Statement &statement);

/// The statement, if it is a loop that `chainBlocks` made.
const stage::Loop *chainOf(const stage::Statement &statement);

/// Visits each block that the host runs, inner ones first.
void forEachHostBlock(stage::Block &block, const std::function<void(stage::Block &)> &visit);

/// Lets `prepare` add statements ahead of each map of the host's blocks.
void forEachMap(stage::Block &block, const std::function<void(stage::Tensor *, Tensors &ahead)> &prepare);

} // namespace onnxrule::kernels
