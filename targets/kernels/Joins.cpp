// A map that only lines up its sources along an axis costs nothing if they are computed in their places inside it.
#include "gen/stage/Polynomial.h"
#include "targets/kernels/Nest.h"
#include "targets/kernels/Passes.h"
#include "targets/kernels/Structure.h"
#include "targets/kernels/Uses.h"

#include <ranges>
#include <unordered_set>

namespace onnxrule::kernels {

using namespace stage;

namespace {

/// Below these, a launch for each segment costs more than choosing among them.
constexpr int64_t minJoinSize = 1024;
constexpr int64_t minSegmentWidth = 8;

/// The value of `index` at which a comparison changes its result, or null.
Expr thresholdOf(Expr comparison, Expr index) {
  if ((comparison->op != Op::Lt && comparison->op != Op::Le) || comparison->readsData ||
      !comparison->operands[0]->isExact || !comparison->operands[1]->isExact)
    return nullptr;
  // It holds where the gap is not negative.
  Expr gap = sub(sub(comparison->operands[1], comparison->operands[0]), intConst(comparison->op == Op::Lt ? 1 : 0));
  Expr stride = strideIn(gap, index);
  Expr first = substitute(gap, {{index, intConst(0)}});
  if (stride == nullptr || std::abs(asInt(stride).value_or(0)) != 1 ||
      std::ranges::any_of(first->freeVars, [](Expr var) { return var->op == Op::Index; }))
    return nullptr;
  return asInt(stride) == 1 ? unary(Op::Neg, first) : add(first, intConst(1));
}

/// Rising places from 0 to the index's extent, between which the body's comparisons stay the same.
Exprs cutsAlong(Expr body, Expr index) {
  Exprs cuts = {intConst(0), extentOf(index)};
  walk(body, [&](Expr node) {
    if (Expr cut = thresholdOf(node, index); cut != nullptr && !std::ranges::contains(cuts, cut)) {
      auto before = std::ranges::adjacent_find(
          cuts, [&](Expr low, Expr high) { return isTrue(atMost(low, cut)) && isTrue(atMost(cut, high)); });
      if (before != cuts.end())
        cuts.insert(before + 1, cut);
    }
    return dependsOn(node, index);
  });
  return cuts;
}

struct Home {
  Tensor *whole;
  Exprs start;
  bool operator==(const Home &) const = default;
};

class JoinPlacer {
public:
  explicit JoinPlacer(Program &program) : pinned(pinnedTensorsOf(program)) {
    forEachHostBlock(program.body, [&](Block &block) { placeBlock(block); });
    if (homes.empty())
      return;
    auto relocate = [&](Expr node) {
      auto home = node->op == Op::Load ? homes.find(node->tensor) : homes.end();
      if (home == homes.end())
        return node;
      return load(home->second.whole, shifted(indicesOf(node), home->second.start), guardOf(node));
    };
    forEachStatement(program.body, [&](Statement &statement) {
      forEachExpr(statement, [&](Expr &expr) {
        if (std::ranges::any_of(loadsIn(expr), [&](Expr load) { return homes.contains(load->tensor); }))
          expr = transform(expr, relocate);
      });
    });
  }

private:
  // Later joins come first, so that one which is part of another knows its home before its own parts need one.
  void placeBlock(Block &block) {
    positions.clear();
    for (size_t position = 0; position < block.statements.size(); ++position)
      for (const Operand &result : resultsOf(block.statements[position]))
        positions[result] = position;

    std::vector<Statement> reversed;
    for (Statement &statement : std::views::reverse(block.statements)) {
      Tensor *map = mapOf(statement);
      std::vector<Segment> segments = map != nullptr ? segmentsOf(map) : std::vector<Segment>();
      if (segments.empty() || !isWide(map, segments)) {
        if (auto home = homes.find(map); home != homes.end())
          storeIn(map, home->second);
        reversed.push_back(std::move(statement));
        continue;
      }
      for (Tensor *part : split(map, segments))
        reversed.emplace_back(Compute{part});
    }
    std::ranges::reverse(reversed);
    block.statements = std::move(reversed);
  }

  static bool isWide(const Tensor *join, const std::vector<Segment> &segments) {
    Order order = withoutUnitAxes(join, orderOf(join));
    return std::ranges::all_of(segments, [&](const Segment &segment) {
      return estimate(extentOf(segment.indices[order.back()])) >=
             std::min(minSegmentWidth, estimate(join->shape[order.back()]));
    });
  }

  /// Gives the maps that are left to compute.
  Tensors split(Tensor *join, const std::vector<Segment> &segments) {
    if (std::optional<Home> shared = sharedHomeOf(segments); shared && canLiveIn(join, shared->whole)) {
      settle(join, *shared);
      return {};
    }
    Home home = homes.contains(join) ? homes[join] : Home{join, Exprs(join->rank(), intConst(0))};
    Tensors parts;
    for (const Segment &segment : segments) {
      Home place = {home.whole, shifted(segment.start, home.start)};
      if (Tensor *source = copiedBy(segment); source != nullptr && canLiveIn(source, home.whole)) {
        settle(source, place);
        continue;
      }
      storeIn(parts.emplace_back(newPart(segment.indices, segment.body, join->origin)), place);
    }
    join->body = nullptr;
    return parts;
  }

  static void storeIn(Tensor *map, const Home &home) {
    map->layout = {.order = home.whole->layout.order, .whole = home.whole, .start = home.start};
  }

  /// The tensor of which the segment is a plain copy, or null.
  static Tensor *copiedBy(const Segment &segment) {
    Tensor *source = segment.body->op == Op::Load ? segment.body->tensor : nullptr;
    bool isCopy = source != nullptr && source->shape == extentsOf(segment.indices) &&
                  segment.body == load(source, segment.indices);
    return isCopy ? source : nullptr;
  }

  /// Where the join already is, if a larger one has its segments side by side.
  std::optional<Home> sharedHomeOf(const std::vector<Segment> &segments) {
    std::optional<Home> shared;
    for (const Segment &segment : segments) {
      auto home = homes.find(copiedBy(segment));
      if (home == homes.end())
        return std::nullopt;
      shared = shared.value_or(home->second);
      if (home->second != Home{shared->whole, shifted(segment.start, shared->start)})
        return std::nullopt;
    }
    return shared;
  }

  bool canLiveIn(Tensor *map, Tensor *whole) {
    auto position = positions.find(map);
    if (!map->isMap() || map->isKnown || pinned.contains(map) || homes.contains(map) || position == positions.end() ||
        withoutUnitAxes(map, orderOf(map)) != withoutUnitAxes(map, orderOf(whole)))
      return false;
    // The whole has to be allocated by then.
    for (Expr dim : whole->shape)
      for (Expr var : dim->freeVars)
        if (auto bound = positions.find(var); bound != positions.end() && bound->second > position->second)
          return false;
    return !map->layout.zeroed || std::ranges::all_of(orderOf(map), [&](int axis) {
      return map->layout.before[axis] + map->layout.after[axis] == 0 ||
             (!pinned.contains(whole) && map->shape[axis] == whole->shape[axis]);
    });
  }

  void settle(Tensor *map, const Home &home) {
    homes.emplace(map, home);
    if (!map->layout.zeroed)
      return;
    home.whole->layout.zeroed = true;
    for (int axis = 0; axis < map->rank(); ++axis)
      widenMargins(home.whole, axis, map->layout.before[axis], map->layout.after[axis]);
  }

  std::unordered_set<const Tensor *> pinned;
  std::unordered_map<const Tensor *, Home> homes;
  /// Which of the block's statements defines each value.
  std::unordered_map<Operand, size_t> positions;
};

} // namespace

std::vector<Segment> segmentsOf(const Tensor *map) {
  Expr body = map->body;
  if (map->isKnown || body->op != Op::Select || body->hasLoop || estimate(map->size()) < minJoinSize)
    return {};
  size_t loadCount = loadsIn(body).size();
  for (int axis = 0; axis < map->rank(); ++axis) {
    Exprs cuts = cutsAlong(body, map->indices[axis]);
    if (cuts.size() < 3)
      continue;
    std::vector<Segment> segments;
    size_t loadsInSegments = 0;
    int reading = 0;
    for (size_t cut = 0; cut + 1 < cuts.size(); ++cut) {
      Segment &segment = segments.emplace_back(Exprs(map->rank(), intConst(0)), newIndices(map->shape));
      segment.start[axis] = cuts[cut];
      segment.indices[axis] = newIndex(sub(cuts[cut + 1], cuts[cut]));
      segment.body = elementOf(map, shifted(segment.indices, segment.start));
      loadsInSegments += loadsIn(segment.body).size();
      reading += segment.body->readsData ? 1 : 0;
    }
    if (reading > 1 && loadsInSegments <= loadCount)
      return segments;
  }
  return {};
}

void placeJoins(Program &program) { JoinPlacer{program}; }

} // namespace onnxrule::kernels
