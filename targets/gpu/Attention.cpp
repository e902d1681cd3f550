#include "targets/gpu/Attention.h"

#include "targets/gpu/Schedules.h"
#include "targets/kernels/Uses.h"

#include <cmath>

namespace onnxrule::gpu {

using namespace stage;
using kernels::Nest;
using kernels::replace;
using kernels::SoleReduction;

namespace {

/// The threads that share a row of scores are neighbours in a subgroup.
constexpr Tile scoreTile = {64, 32, 4, 4};
constexpr int64_t attentionSharedBytes = 24 << 10;
/// Fewer queries would leave most of a tile empty, and their scores are small.
constexpr int64_t minQueries = 16;

/// The reductions over one index that are in `expr` and in no other loop of it, or that such a loop takes whole.
std::vector<SoleReduction> reductionsIn(Expr expr) {
  std::vector<SoleReduction> found;
  Exprs locals = kernels::loopVariablesIn(expr);
  walk(expr, [&](Expr node) {
    if (node->op == Op::Result && !dependsOnAny(node, locals)) {
      std::optional<Reduction> reduction = asReduction(node->operands[0]);
      found.push_back({reduction.value_or(Reduction{Op::Const}), node});
    }
    return node->hasLoop;
  });
  return found;
}

/// Rules write the exponential as a polynomial, so it is known by its values: from 0 down to where it vanishes.
bool isExponential(Expr function, Expr gap) {
  auto matchesAt = [&](double x) {
    std::optional<double> value = asFloat(substitute(function, {{gap, floatConst(x, gap->type)}}));
    return value && std::fabs(*value - std::exp(x)) <= 1e-6 * std::exp(x) + 1e-37;
  };
  return function->freeVars == Exprs{gap} && matchesAt(-HUGE_VAL) &&
         llvm::all_of(llvm::seq(32), [&](int step) { return matchesAt(-std::ldexp(1, step - 16)); }) &&
         llvm::all_of(llvm::seq(64), [&](int step) { return matchesAt(-1.375 * step); });
}

/// Whether `expr` is `var` times something.
bool isProportional(Expr expr, Expr var) {
  auto scales = [&](size_t scaled, size_t other) {
    return isProportional(expr->operands[scaled], var) && !dependsOn(expr->operands[other], var);
  };
  if (expr->op == Op::Mul || expr->op == Op::Div)
    return scales(0, 1) || (expr->op == Op::Mul && scales(1, 0));
  if (expr->op == Op::Select)
    return scales(1, 0) ? expr->operands[2] == zero(expr->type) : scales(2, 0) && expr->operands[1] == zero(expr->type);
  return expr == var;
}

/// Fills in the parts that the three reductions over the keys give.
bool matchSoftmax(Attention &found, const SoleReduction &outer, const SoleReduction &peak, const SoleReduction &total) {
  found.key = outer.indices[0];
  auto atKey = [&](const Reduction &each) { return substitute(each.term, {{each.indices[0], found.key}}); };
  if (extentOf(peak.indices[0]) != extentOf(found.key) || extentOf(total.indices[0]) != extentOf(found.key) ||
      !kernels::isLaunchSize(extentOf(found.key)) || outer.term->op != Op::Mul || !isConst(peak.initial))
    return false;
  Expr weight = outer.term->operands[0];
  found.values = outer.term->operands[1];
  if (found.values->hasLoop)
    std::swap(weight, found.values);
  found.score = atKey(peak);
  found.lowestPeak = peak.initial;
  for (Expr *var : {&found.gap, &found.peak, &found.total, &found.weighted})
    *var = newVar(DType::F32, "part");
  found.exponential = replace(atKey(total), sub(found.score, peak.result), found.gap);

  // From the outside in, since replacing a part changes the nodes around it.
  Expr wholeTotal = add(total.initial, found.total);
  weight = replace(replace(weight, total.result, wholeTotal), atKey(total), found.weighted);
  weight = replace(weight, peak.result, found.peak);
  found.element = replace(replace(found.nest.body, outer.result, add(outer.initial, weight)), total.result, wholeTotal);
  found.element = replace(found.element, peak.result, found.peak);
  return !found.values->hasLoop && !found.element->hasLoop && !dependsOn(weight, found.key) &&
         isProportional(weight, found.weighted) && isExponential(found.exponential, found.gap);
}

bool matchScores(Attention &found) {
  for (Expr index : found.nest.indices) {
    bool movesScore = dependsOn(found.score, index);
    (!movesScore ? found.columns : dependsOn(found.values, index) ? found.batch : found.rows).push_back(index);
  }
  Exprs scoreIndices = kernels::indicesUsedBy(found.score, found.nest.indices);
  scoreIndices.push_back(found.key);
  std::optional<kernels::Contraction> dot = kernels::asContraction(found.score, scoreIndices);
  if (!dot || dot->term->op != Op::Mul || !llvm::all_of(extentsOf(dot->indices), kernels::isLaunchSize))
    return false;
  found.queries = dot->sides[0][0];
  found.keys = dot->sides[1][0];
  if (dependsOn(found.queries, found.key))
    std::swap(found.queries, found.keys);
  found.dot = *dot;
  found.dot.indices = inMemoryOrder(dot->indices, found.queries);
  return found.queries->type == DType::F32 && !dependsOn(found.queries, found.key) &&
         !dependsOnAny(found.keys, found.rows) && kernels::estimateCount(found.rows) >= minQueries;
}

/// The maps between a product and the earlier one whose elements its left factor weighs, that one included.
kernels::Tensors findSources(Tensor *map) {
  std::optional<kernels::Contraction> sum = kernels::asContraction(map->body, map->indices);
  if (!sum || map->isKnown)
    return {};
  auto isRow = [](Tensor *each) {
    return each->isMap() && each->body->hasLoop && !kernels::asContraction(each->body, each->indices);
  };
  kernels::Tensors sources;
  for (Expr load : kernels::loadsIn(map->body))
    if (isRow(load->tensor) && !llvm::is_contained(sources, load->tensor))
      sources.push_back(load->tensor);
  for (Tensor *row : kernels::Tensors(sources))
    for (Expr load : kernels::loadsIn(row->body))
      if (load->tensor->isMap() && load->tensor->body->hasLoop && !llvm::is_contained(sources, load->tensor))
        sources.push_back(load->tensor);
  return sources;
}

Expr expandAll(Expr body, const kernels::Tensors &sources) {
  return transform(body, [&](Expr node) {
    if (node->op != Op::Load || !isTrue(guardOf(node)) || !llvm::is_contained(sources, node->tensor))
      return node;
    return expandAll(elementOf(node->tensor, indicesOf(node)), sources);
  });
}

} // namespace

std::optional<Attention> asAttention(Tensor *map) {
  if (!map->body->hasLoop || reductionsIn(map->body).size() != 3)
    return std::nullopt;
  Attention found{.nest = Nest::of(map)};
  found.nest.splitDivisions();
  found.nest.flatten(map);
  std::vector<SoleReduction> parts = reductionsIn(found.nest.body);
  if (parts.size() != 3 || llvm::any_of(parts, [](const SoleReduction &each) {
        return each.indices.size() != 1 || each.term->type != DType::F32;
      }))
    return std::nullopt;
  // The maximum, and then the sums, of which the outer one depends on more indices.
  std::ranges::sort(parts, {}, [&](const SoleReduction &each) {
    return std::pair(each.op != Op::Max, kernels::indicesUsedBy(each.result, found.nest.indices).size());
  });
  if (parts[0].op != Op::Max || parts[1].op != Op::Add || parts[2].op != Op::Add ||
      !matchSoftmax(found, parts[2], parts[0], parts[1]) || !matchScores(found))
    return std::nullopt;
  return found;
}

void fuseAttention(Program &program, const Description &device) {
  if (device.subgroupSize < scoreTile.threadsAcross() || device.sharedBytes < attentionSharedBytes)
    return;
  // Null stands for a reader that is not a map.
  std::unordered_map<const Tensor *, kernels::Tensors> readers;
  for (Tensor *output : kernels::tensorsAmong(program.body.yields))
    readers[output].push_back(nullptr);
  forEachStatement(program.body, [&](Statement &statement) {
    for (Tensor *operand : kernels::operandsOf(statement))
      readers[operand].push_back(kernels::mapOf(statement));
  });
  kernels::forEachMap(program.body, [&](Tensor *map, kernels::Tensors &) {
    kernels::Tensors sources = findSources(map);
    auto isInside = [&](Tensor *reader) { return reader == map || llvm::is_contained(sources, reader); };
    if (sources.empty() || !llvm::all_of(sources, [&](Tensor *each) { return llvm::all_of(readers[each], isInside); }))
      return;
    Expr plain = std::exchange(map->body, expandAll(map->body, sources));
    if (asAttention(map))
      map->origin = sources.back()->origin + " ... " + map->origin;
    else
      map->body = plain;
  });
}

namespace {

class AttentionEmitter {
public:
  AttentionEmitter(KernelEmitter &kernel, const Attention &form, Tile valueTile)
      : kernel(kernel), form(form), valueTile(valueTile), scorer(kernel, scoreTile), averager(kernel, valueTile),
        queries(kernel, DType::F32, scoreTile.rows, panelDepth, scoreTile.threads()),
        keys(kernel, DType::F32, scoreTile.columns, panelDepth, scoreTile.threads()),
        weights(kernel, DType::F32, scoreTile.rows, scoreTile.columns, scoreTile.threads()),
        values(kernel, DType::F32, valueTile.columns, scoreTile.columns, scoreTile.threads()),
        blocks(kernel.splitGroups(Exprs{product(extentsOf(form.batch)),
                                        ceilDiv(product(extentsOf(form.rows)), scoreTile.rows),
                                        ceilDiv(product(extentsOf(form.columns)), valueTile.columns)})),
        item(kernel.pointAt(form.batch, blocks[0])) {}

  void run(Tensor *map) {
    queries.aim(item(form.queries), form.rows, blocks[1], form.dot.indices);
    values.aim(item(form.values), form.columns, blocks[2], {&form.key, 1});
    for (int64_t number = 0; number < rowCount; ++number)
      rows.push_back(item & scorer.rowAt(form.rows, blocks[1], intConst(number)));

    Exprs initial(rowCount * stateWidth(), zero(DType::F32));
    for (int64_t row = 0; row < rowCount; ++row)
      initial[row * stateWidth()] = form.lowestPeak;
    Expr block = newIndex(ceilDiv(extentOf(form.key), scoreTile.columns), "keys");
    Exprs state = kernel.fold({&block, 1}, initial, [&](ExprSpan carried) { return addKeys(block, carried); });
    for (int64_t row = 0; row < rowCount; ++row) {
      Expr &total = state[row * stateWidth() + 1];
      total = kernel.reduceAcrossThreads(Op::Add, total, scoreTile.threadsAcross());
    }
    store(map, state);
  }

private:
  static constexpr int64_t rowCount = scoreTile.threadRows;

  /// For each of its rows a thread holds the peak, its share of the total, and its weighted sums.
  [[nodiscard]] int64_t stateWidth() const { return 2 + valueTile.threadColumns; }

  [[nodiscard]] Expr exponentialOf(Expr value) const { return substitute(form.exponential, {{form.gap, value}}); }

  Exprs scoresOf(Expr block, llvm::ArrayRef<Point> columns) {
    keys.aim(item(form.keys), {&form.key, 1}, block, form.dot.indices);
    Exprs scores = scorer.multiply(DType::F32, form.dot.indices, queries, keys);
    for (auto [place, score] : llvm::enumerate(scores)) {
      const Point &column = columns[place % quad];
      Expr value = (rows[place / quad] & column)(replace(form.score, form.dot.result, add(form.dot.initial, score)));
      score = select(column.isInside, value, floatConst(-HUGE_VAL, DType::F32));
    }
    kernel.joinLoads(scores);
    return scores;
  }

  Exprs addKeys(Expr block, ExprSpan carried) {
    Exprs scores = scoresOf(block, scorer.columnsAt({&form.key, 1}, block));
    Exprs state(carried.begin(), carried.end());
    Exprs sums;
    for (int64_t row = 0; row < rowCount; ++row) {
      std::span own(&state[row * stateWidth()], stateWidth());
      std::span rowScores(&scores[row * quad], quad);
      Expr peak = own[0];
      for (Expr score : rowScores)
        peak = maximum(peak, score);
      peak = kernel.hold(kernel.reduceAcrossThreads(Op::Max, peak, scoreTile.threadsAcross()));
      // Keys that are all masked so far weigh nothing, if a later one is not.
      Expr base = select(equal(peak, floatConst(-HUGE_VAL, DType::F32)), zero(DType::F32), peak);
      Expr shrink = exponentialOf(sub(std::exchange(own[0], peak), base));
      own[1] = mul(own[1], shrink);
      for (Expr &score : rowScores)
        own[1] = add(own[1], score = exponentialOf(sub(score, base)));
      for (Expr sum : own.subspan(2))
        sums.push_back(mul(sum, shrink));
    }
    for (int64_t place = 0; place < quad; ++place)
      weights.write(add(mul(scorer.columnQuad(0), intConst(quad)), intConst(place)), scorer.rowQuad(intConst(0)),
                    Exprs{scores[place], scores[quad + place], scores[2 * quad + place], scores[3 * quad + place]});
    values.fill(values.fetch(block));
    kernel.barrier();
    sums = averager.accumulate(sums, weights, values);
    kernel.barrier();
    for (int64_t row = 0; row < rowCount; ++row)
      std::copy_n(&sums[row * valueTile.threadColumns], valueTile.threadColumns, &state[row * stateWidth() + 2]);
    return state;
  }

  void store(Tensor *map, ExprSpan state) {
    std::vector<Point> columns = averager.columnsAt(form.columns, blocks[2]);
    averager.forEachRow(state, [&](Expr number, ExprSpan own) {
      // This is 1, unless the peak is infinite: then the plain sums would have been of whatever this is.
      Expr atPeak =
          select(equal(extentOf(form.key), intConst(0)), floatConst(1, DType::F32), exponentialOf(sub(own[0], own[0])));
      Point row = item & averager.rowAt(form.rows, blocks[1], number);
      row.values[form.peak] = own[0];
      row.values[form.total] = mul(own[1], atPeak);
      std::vector<KernelEmitter::Element> elements;
      for (auto [column, sum] : llvm::zip_equal(columns, own.subspan(2))) {
        Point point = row & column;
        point.values[form.weighted] = mul(sum, atPeak);
        elements.push_back({point(form.nest.position[0]), point(form.element), point.isInside});
      }
      kernel.storeAll(map, elements);
    });
  }

  KernelEmitter &kernel;
  const Attention &form;
  Tile valueTile;
  TileEmitter scorer, averager;
  Panel queries, keys, weights, values;
  Exprs blocks;
  Point item;
  std::vector<Point> rows;
};

} // namespace

Launch emitAttention(Kernels &kernels, Tensor *map, const Attention &attention) {
  int64_t quads = kernels::estimateCount(attention.columns) > scoreTile.columns ? 2 : 1;
  Tile valueTile = {scoreTile.rows, scoreTile.columns * quads, scoreTile.threadRows, quad * quads};
  return KernelEmitter::build(kernels, {scoreTile.threads(), /*shuffles=*/true}, "attention",
                              [&](KernelEmitter &kernel) { AttentionEmitter(kernel, attention, valueTile).run(map); });
}

} // namespace onnxrule::gpu
