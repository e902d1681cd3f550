// Layouts follow from accesses: channels end up innermost because a convolution's weights vary along them.
#include "gen/stage/Polynomial.h"
#include "targets/kernels/Nest.h"
#include "targets/kernels/Passes.h"
#include "targets/kernels/Structure.h"
#include "targets/kernels/Uses.h"

#include <map>
#include <numeric>
#include <unordered_set>

namespace onnxrule::kernels {

using namespace stage;

namespace {

constexpr int64_t maxMargin = 128;
/// Beyond this, skipping the taps that fall outside beats multiplying a margin's zeros.
constexpr double maxMarginGrowth = 1.8;
/// With fewer samples for each element, gathering them costs less than transposing their source.
constexpr int64_t minSamples = 4;
/// Rows this far apart would all compete for a few sets of the first cache.
constexpr int64_t conflictingPitch = 2048;

Order identityOrder(const Tensor *tensor) {
  Order order(tensor->rank());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

/// The same order, but with the chosen axes innermost.
Order withLast(Order order, const std::function<bool(int)> &isChosen) {
  Order chosen;
  std::ranges::copy_if(order, std::back_inserter(chosen), isChosen);
  std::erase_if(order, isChosen);
  order.insert(order.end(), chosen.begin(), chosen.end());
  return order;
}

/// Whether a factor slides over a tensor: one of its axes moves with both the element and the reduction.
bool isWindow(Expr factor, ExprSpan indices, ExprSpan reduced) {
  return std::ranges::any_of(loadsIn(factor), [&](Expr load) {
    return std::ranges::any_of(
        indicesOf(load), [&](Expr index) { return dependsOnAny(index, indices) && dependsOnAny(index, reduced); });
  });
}

/// Whether the load's guard stays the same for many steps of the sum.
bool hasLongRuns(Expr load, const Contraction &sum) {
  constexpr int64_t minRun = 32;
  return isFloat(load->type) &&
         estimateCount(sum.indices) >= minRun * estimateCount(indicesUsedBy(guardOf(load), sum.indices));
}

/// The indices along which a contraction with a known factor is best vectorised.
Exprs columnsOf(const Tensor *map, const Contraction &sum, int lanes) {
  for (int side : {0, 1}) {
    Expr weights = sum.sides[side][0];
    Expr other = sum.sides[1 - side][0];
    if (!readsOnlyKnown(weights))
      continue;
    Exprs columns = indicesUsedBy(weights, map->indices);
    Exprs own = columns;
    std::erase_if(own, [&](Expr index) { return dependsOn(other, index); });
    if (!own.empty() || !isWindow(other, map->indices, sum.indices))
      columns = own;
    if (estimateCount(columns) * 4 >= lanes)
      return columns;
  }
  return {};
}

/// Unsigned bytes, their copies in i16, and bf16 are multiplied 32 bits at a time. Gives the load's first index along
/// which a sum can take them so.
Expr depthOfNarrow(Expr load, ExprSpan reduced) {
  if (load->type != DType::U8 && load->type != DType::I16 && load->type != DType::BF16)
    return nullptr;
  for (Expr index : indicesOf(load))
    for (Expr step : reduced)
      if (strideIn(index, step) == intConst(1) && asInt(mod(extentOf(step), intConst(4 / byteSize(load->type)))) == 0)
        return index;
  return nullptr;
}

/// The order in which a load's tensor holds the map's axes.
Order orderIn(const Tensor *map, Expr principal) {
  Order order = identityOrder(map);
  Order source = orderOf(principal->tensor);
  auto placeOf = [&](int axis) {
    std::pair<int, int64_t> place{-1, 0};
    for (int level = 0; level < static_cast<int>(source.size()); ++level) {
      Expr index = indicesOf(principal)[source[level]];
      if (!dependsOn(index, map->indices[axis]))
        continue;
      Expr stride = strideIn(index, map->indices[axis]);
      place = {level, stride != nullptr ? -std::abs(estimate(stride)) : 0};
    }
    return place;
  };
  std::ranges::sort(order, {}, [&](int axis) { return std::pair(placeOf(axis), axis); });
  return order;
}

/// The order in which most of what the map reads holds the map's axes.
Order followSource(const Tensor *map) {
  Exprs moving = nonUnit(map->indices);
  Exprs stepIndices = loopVariablesIn(map->body);
  std::map<Order, int64_t> votes;
  Order best = identityOrder(map);
  int64_t most = 0;
  for (Expr load : loadsIn(map->body)) {
    size_t used = indicesUsedBy(load, map->indices).size();
    bool runsAlongRow = used < moving.size() && dependsOnAny(load, stepIndices);
    if (load->tensor->isKnown || used + 1 < moving.size() || runsAlongRow)
      continue;
    Order order = used == moving.size() ? orderIn(map, load) : identityOrder(map);
    if (int64_t count = votes[withoutUnitAxes(map, order)] += estimate(load->tensor->size()); count > most)
      std::tie(most, best) = std::pair(count, order);
  }
  return best;
}

/// A load at a place that is computed from other loads.
bool isSample(Expr load) {
  return std::ranges::any_of(indicesOf(load), [](Expr index) { return !loadsIn(index).empty(); });
}

/// If each element takes several samples of a tensor, the axis along which it takes them all at the same places.
std::optional<int> axisAcrossSamples(const Tensor *map, int lanes) {
  Exprs loads = loadsIn(map->body);
  Exprs samples = loads;
  std::erase_if(samples, std::not_fn(isSample));
  int64_t count = 0;
  for (Expr sample : samples) {
    Exprs steps = sample->freeVars;
    std::erase_if(steps, [&](Expr var) { return var->op != Op::Index || std::ranges::contains(map->indices, var); });
    count += estimateCount(steps);
  }
  if (count < minSamples || estimate(samples[0]->tensor->size()) > count * estimate(map->size()))
    return std::nullopt;
  for (int axis = map->rank() - 1; axis >= 0; --axis) {
    Expr across = map->indices[axis];
    auto readsAcross = [&](Expr load) {
      auto moving = std::ranges::count_if(indicesOf(load), [&](Expr index) { return dependsOn(index, across); });
      return moving == 0 ? !isSample(load) : moving == 1 && std::ranges::contains(indicesOf(load), across);
    };
    if (estimate(map->shape[axis]) >= lanes && std::ranges::all_of(loads, readsAcross))
      return axis;
  }
  return std::nullopt;
}

/// How far an index reaches past each end of an axis.
std::optional<std::pair<int64_t, int64_t>> marginsFor(Expr index, Expr dim) {
  if (index->range.low < -maxMargin)
    return std::nullopt;
  for (int64_t after = 0; after <= maxMargin; ++after)
    if (isTrue(lessThan(index, add(dim, intConst(after)))))
      return std::pair(std::max<int64_t>(-index->range.low, 0), after);
  return std::nullopt;
}

class LayoutChooser {
public:
  LayoutChooser(Program &program, int lanes, bool preparesReads)
      : lanes(lanes), preparesReads(preparesReads), pinned(pinnedTensorsOf(program)) {
    forEachMap(program.body, [&](Tensor *map, Tensors &ahead) { choose(map, ahead); });
  }

private:
  void choose(Tensor *map, Tensors &ahead) {
    if (map->isKnown)
      return;
    if (std::optional<int> axis = axisAcrossSamples(map, lanes))
      return chooseForSamples(map, *axis, ahead);
    std::optional<Contraction> sum = asContraction(map->body, map->indices);
    if (!sum && !isStencil(map->body)) {
      if (!pinned.contains(map))
        map->layout.order = followSource(map);
      return;
    }
    Exprs columns = sum ? columnsOf(map, *sum, lanes) : Exprs();
    Order order = withLast(sum ? identityOrder(map) : followSource(map),
                           [&](int axis) { return std::ranges::contains(columns, map->indices[axis]); });
    if (pinned.contains(map) && !std::ranges::is_sorted(withoutUnitAxes(map, order))) {
      auto [result, element] = materialize(map->body, map->indices, map->origin);
      choose(result, ahead);
      ahead.push_back(result);
      map->body = element;
      return;
    }
    if (!pinned.contains(map))
      map->layout.order = order;
    if (!preparesReads || nonUnit(map->indices).empty())
      return;
    Expr column = map->indices[withoutUnitAxes(map, order).back()];
    if (!sum) {
      map->body = transform(map->body, [&](Expr node) {
        if (node->op != Op::Load || node->tensor->isKnown)
          return node;
        return load(withInnermost(node, column, map->origin, ahead), indicesOf(node), guardOf(node));
      });
      return;
    }
    for (const Exprs &side : sum->sides)
      for (Expr factor : side)
        sum->term = replace(sum->term, factor, prepareFactor(factor, map, *sum, column, ahead));
    if (columns.empty())
      lineUpWeights(map, *sum, ahead);
    map->body = replace(map->body, sum->result, makeReduction(*sum));
  }

  /// With too few columns for a vector, lanes run along the sum, which has to step through both factors alike.
  static void lineUpWeights(const Tensor *map, Contraction &sum, Tensors &ahead) {
    if (sum.term->op != Op::Mul)
      return;
    bool isFirst = readsOnlyKnown(sum.term->operands[0]);
    Expr weights = sum.term->operands[isFirst ? 0 : 1];
    Expr other = sum.term->operands[isFirst ? 1 : 0];
    if (!readsOnlyKnown(weights) || other->op != Op::Load)
      return;
    Expr address = addressOf(other->tensor, indicesOf(other));
    std::ranges::sort(sum.indices, {}, [&](Expr index) {
      Expr stride = strideIn(address, index);
      return std::pair(stride != nullptr ? -std::abs(estimate(stride)) : 0, index->id);
    });
    Exprs indices = indicesUsedBy(weights, map->indices);
    std::ranges::copy(indicesUsedBy(weights, sum.indices), std::back_inserter(indices));
    if (std::ranges::any_of(weights->freeVars,
                            [&](Expr var) { return !std::ranges::contains(indices, var) || !isConst(extentOf(var)); }))
      return;
    auto [copy, element] = materialize(weights, indices, map->origin);
    ahead.push_back(copy);
    sum.term = mul(element, other);
  }

  /// Makes a factor cheap to read in the innermost loop.
  Expr prepareFactor(Expr factor, const Tensor *map, const Contraction &sum, Expr column, Tensors &ahead) {
    if (readsOnlyKnown(factor))
      return factor;
    bool slides = isWindow(factor, map->indices, sum.indices);
    if (!slides && !dependsOn(factor, column) && workOf(factor) > 1 && factor->op != Op::Load &&
        (factor->op != Op::Cast || (isFloat(factor->type) && factor->operands[0]->type != DType::BF16))) {
      Exprs indices = indicesUsedBy(factor, map->indices);
      std::ranges::copy(indicesUsedBy(factor, sum.indices), std::back_inserter(indices));
      auto [values, element] = materialize(factor, indices, map->origin);
      ahead.push_back(values);
      factor = element;
    }
    return transform(factor, [&](Expr node) {
      if (node->op != Op::Load || node->tensor->isKnown)
        return node;
      // A factor that is read in vectors, yet cannot be packed, has to hold the columns side by side.
      bool isLanewise = dependsOn(sum.sides[0][0], column) && dependsOn(sum.sides[1][0], column);
      Expr innermost = isLanewise ? column : depthOfNarrow(node, sum.indices);
      if (!isTrue(guardOf(node)) || (slides && isLanewise) || (innermost != nullptr && !isLanewise))
        return prepareWindow(node, innermost, !isLanewise && hasLongRuns(node, sum), map->origin, ahead);
      if (!dependsOn(node, column))
        spreadRows(node->tensor);
      return node;
    });
  }

  /// With `axis` innermost in the map and its sources, a sample is one vector in place of a gather.
  void chooseForSamples(Tensor *map, int axis, Tensors &ahead) {
    Order order = withLast(identityOrder(map), [&](int each) { return each == axis; });
    std::unordered_map<Tensor *, Tensor *> sources;
    map->body = transform(map->body, [&](Expr node) {
      if (node->op != Op::Load || node->tensor->isKnown || !isSample(node))
        return node;
      Tensor *&source = sources[node->tensor];
      if (source == nullptr) {
        source = node->tensor;
        Order wanted = withLast(orderOf(source), [&](int each) { return indicesOf(node)[each] == map->indices[axis]; });
        if (withoutUnitAxes(source, wanted) != withoutUnitAxes(source, orderOf(source))) {
          Exprs all = newIndices(source->shape);
          ahead.push_back(source = newMap(all, load(source, all), map->origin));
          source->layout.order = wanted;
        }
      }
      return load(source, indicesOf(node), guardOf(node));
    });
    if (!pinned.contains(map)) {
      map->layout.order = order;
    } else if (!std::ranges::is_sorted(withoutUnitAxes(map, order))) {
      auto [result, element] = materialize(map->body, map->indices, map->origin);
      result->layout.order = order;
      ahead.push_back(result);
      map->body = element;
    }
  }

  bool canChange(const Tensor *tensor) const { return tensor->isMap() && !pinned.contains(tensor); }

  void spreadRows(Tensor *tensor) const {
    Order order = withoutUnitAxes(tensor, orderOf(tensor));
    if (!canChange(tensor) || order.size() < 2 || tensor->layout.zeroed)
      return;
    std::optional<int64_t> pitch = asInt(tensor->shape[order.back()]);
    if (pitch && *pitch * byteSize(tensor->type) % conflictingPitch == 0)
      widenMargins(tensor, order.back(), 0, 64 / byteSize(tensor->type));
  }

  /// Copies are shared only within one reader, since another may stand in another block.
  static Tensor *copyOf(Tensor *source, const Order &order, const std::string &origin, Tensors &ahead) {
    for (Tensor *earlier : ahead)
      if (earlier->isMap() && earlier->layout.order == order && earlier->shape == source->shape &&
          earlier->body == load(source, earlier->indices))
        return earlier;
    Exprs all = newIndices(source->shape);
    Tensor *copy = ahead.emplace_back(newMap(all, load(source, all), origin));
    copy->layout.order = order;
    return copy;
  }

  /// The tensor that `read` reads, or a copy, in which the axis that `column` indexes is innermost.
  static Tensor *withInnermost(Expr read, Expr column, const std::string &origin, Tensors &ahead) {
    Tensor *source = read->tensor;
    Order order = withLast(orderOf(source), [&](int axis) { return indicesOf(read)[axis] == column; });
    bool isSame = withoutUnitAxes(source, order) == withoutUnitAxes(source, orderOf(source));
    return isSame ? source : copyOf(source, order, origin, ahead);
  }

  /// Reads the window from a tensor that has margins in place of a guard, and the axis of `column` (if any) innermost.
  /// If `maySkip`, it keeps a guard that mostly fails.
  Expr prepareWindow(Expr window, Expr column, bool maySkip, const std::string &origin, Tensors &ahead) {
    Tensor *source = window->tensor;
    ExprSpan indices = indicesOf(window);
    std::vector<std::pair<int64_t, int64_t>> margins;
    bool usesMargins = !isTrue(guardOf(window)) && guardsOwnBounds(window);
    for (int axis = 0; usesMargins && axis < source->rank(); ++axis) {
      bool isTested = dependsOnAny(guardOf(window), indices[axis]->freeVars) || isConst(indices[axis]);
      auto needed = isTested ? marginsFor(indices[axis], source->shape[axis]) : std::pair<int64_t, int64_t>();
      usesMargins = needed.has_value();
      margins.push_back(needed.value_or(std::pair<int64_t, int64_t>()));
    }

    double growth = 1;
    for (size_t axis = 0; axis < margins.size(); ++axis)
      growth *= 1 + static_cast<double>(margins[axis].first + margins[axis].second) /
                        static_cast<double>(std::max<int64_t>(estimate(source->shape[axis]), 1));
    usesMargins &= !maySkip || growth < maxMarginGrowth;

    source = withInnermost(window, column, origin, ahead);
    if (usesMargins && !canChange(source))
      source = copyOf(source, orderOf(source), origin, ahead);
    if (!usesMargins)
      return load(source, indices, guardOf(window));
    for (int axis = 0; axis < source->rank(); ++axis)
      widenMargins(source, axis, margins[axis].first, margins[axis].second);
    source->layout.zeroed = true;
    return load(source, indices);
  }

  int lanes;
  bool preparesReads;
  std::unordered_set<const Tensor *> pinned;
};

} // namespace

void chooseLayouts(Program &program, int lanes) { LayoutChooser(program, lanes, true); }
void chooseOrders(Program &program, int lanes) { LayoutChooser(program, lanes, false); }

} // namespace onnxrule::kernels
