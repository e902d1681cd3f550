// How the threads of a GPU share each class of kernel.
#pragma once

#include "targets/gpu/KernelEmitter.h"
#include "targets/kernels/Nest.h"
#include "targets/kernels/Structure.h"

namespace onnxrule::gpu {

/// Any of them may be the one for the sizes of a run, and the others then have no workgroups.
using Variants = std::vector<Launch>;

/// Chooses among the schedules below.
Variants scheduleMap(Kernels &kernels, stage::Tensor *map, bool optimize);

/// The map's nest over flat memory, with as few indices and divisions as can be.
kernels::Nest flatNestOf(stage::Tensor *map);

/// Each thread computes a few elements by itself, or just one if `isPlain`.
Launch emitElements(Kernels &kernels, stage::Tensor *map, const kernels::Nest &nest, bool isPlain);

/// A team of threads shares each row's reductions, and then its elements. Nothing if that would not pay.
std::optional<Launch> emitRows(Kernels &kernels, stage::Tensor *map, const kernels::Nest &nest);

/// Each point of the update's independent loops is a thread.
Launch emitUpdate(Kernels &kernels, const stage::Update &update);

/// How far the largest flat load in `expr` that moves with `index` does so. Empty if that is irregular, or none moves.
std::optional<int64_t> strideOf(stage::Expr expr, stage::Expr index);
/// The indices in the order in which `expr` reads memory, outermost first.
stage::Exprs inMemoryOrder(stage::Exprs indices, stage::Expr expr);

/// What a share of a reduction starts from.
stage::Expr neutralOf(const stage::Reduction &reduction);

} // namespace onnxrule::gpu
