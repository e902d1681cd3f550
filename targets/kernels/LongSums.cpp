// Cache blocking along a contraction's sum. Each part is a kernel that starts from the totals of the one before.
#include "targets/kernels/Passes.h"
#include "targets/kernels/Structure.h"
#include "targets/kernels/Uses.h"

namespace onnxrule::kernels {

using namespace stage;

namespace {

/// With fewer rows, weights are used too few times to be worth keeping in a cache.
constexpr int64_t minRows = 24;
constexpr int64_t maxParts = 16;
/// Parts start at multiples of this, which keeps vectors and groups of bytes whole.
constexpr int64_t granule = 16;

void splitSum(Tensor *map, int64_t maxBytes, Tensors &ahead) {
  std::optional<Contraction> sum = map->isKnown ? std::nullopt : asContraction(map->body, map->indices);
  if (!sum)
    return;
  const Exprs &weights = sum->sides[readsOnlyKnown(sum->sides[0][0]) ? 0 : 1];
  if (!readsOnlyKnown(weights[0]))
    return;
  int64_t rows = estimateCount(map->indices) / estimateCount(indicesUsedBy(weights[0], map->indices));
  int64_t bytes =
      estimateCount(sum->indices) * static_cast<int64_t>(weights.size()) * byteSize(loadsIn(weights[0])[0]->type);
  Expr longest = *std::ranges::max_element(sum->indices, {}, [](Expr index) { return estimate(extentOf(index)); });
  std::optional<int64_t> extent = asInt(extentOf(longest));
  if (rows < minRows || bytes <= maxBytes || !extent)
    return;

  int64_t parts = std::min((bytes + maxBytes - 1) / maxBytes, maxParts);
  int64_t length = (*extent + parts * granule - 1) / (parts * granule) * granule;
  Expr total = sum->initial;
  for (int64_t start = 0; start < *extent; start += length) {
    Expr step = newIndex(intConst(std::min(length, *extent - start)));
    Exprs indices = sum->indices;
    *std::ranges::find(indices, longest) = step;
    total = makeReduction({sum->op, indices, total, substitute(sum->term, {{longest, add(step, intConst(start))}})});
    if (start + length < *extent) {
      auto [partial, element] = materialize(total, map->indices, map->origin);
      ahead.push_back(partial);
      total = element;
    }
  }
  map->body = replace(map->body, sum->result, total);
}

} // namespace

void splitLongSums(Program &program, int64_t maxBytes) {
  forEachMap(program.body, [&](Tensor *map, Tensors &ahead) { splitSum(map, maxBytes, ahead); });
}

} // namespace onnxrule::kernels
