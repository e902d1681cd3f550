// A product whose left factor is the softmax of another product. One kernel computes both, a block of keys at a time,
// and rescales what it has summed whenever a row's maximum rises. The scores never reach memory.
#pragma once

#include "targets/gpu/Products.h"

namespace onnxrule::gpu {

/// Everything in it is flat. The rows are the queries, and the columns the features of the values.
struct Attention : Axes {
  kernels::Nest nest;
  stage::Expr key;
  /// The score of `key`, and the product inside it.
  stage::Expr score;
  kernels::SoleReduction dot;
  stage::Expr queries, keys, values;
  /// A function of `gap` that is its exponential.
  stage::Expr exponential, gap;
  stage::Expr lowestPeak;
  /// The map's element, given a row's largest score, its sum of exponentials, and their sum weighted by `values`.
  stage::Expr element, peak, total, weighted;
};
std::optional<Attention> asAttention(stage::Tensor *map);

/// Moves the maps of the scores and weights into their reader, wherever that makes it an Attention.
void fuseAttention(stage::Program &program, const Description &device);

Launch emitAttention(Kernels &kernels, stage::Tensor *map, const Attention &attention);

} // namespace onnxrule::gpu
