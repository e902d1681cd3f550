// A batch of products that feed each other, as in attention, runs one item at a time, so that what passes between them
// stays in a cache.
#include "targets/kernels/Nest.h"
#include "targets/kernels/Passes.h"
#include "targets/kernels/Structure.h"
#include "targets/kernels/Uses.h"

#include <ranges>
#include <unordered_set>

namespace onnxrule::kernels {

using namespace stage;

namespace {

/// Fewer items would leave threads idle.
constexpr int64_t minItems = 4;

/// How many leading axes of a contraction of two unknown factors count independent products.
size_t batchRankOf(const Tensor *map) {
  std::optional<Contraction> sum = asContraction(map->body, map->indices);
  if (!sum || readsOnlyKnown(sum->sides[0][0]) || readsOnlyKnown(sum->sides[1][0]))
    return 0;
  size_t rank = 0;
  for (; rank + 2 < map->indices.size(); ++rank) {
    Expr index = map->indices[rank];
    if (index->range.high > 0 && !(dependsOn(sum->sides[0][0], index) && dependsOn(sum->sides[1][0], index)))
      break;
  }
  return rank;
}

/// Whether each item of `reader` reads only the same item of `source`.
bool readsOwnItem(const Tensor *reader, const Tensor *source, size_t rank) {
  return source->shape.size() >= rank &&
         std::ranges::equal(ExprSpan(reader->shape).first(rank), ExprSpan(source->shape).first(rank)) &&
         std::ranges::all_of(loadsIn(reader->body), [&](Expr load) {
           return load->tensor != source || std::ranges::all_of(std::views::iota(size_t{0}, rank), [&](size_t axis) {
                    return reader->indices[axis]->range.high == 0 || indicesOf(load)[axis] == reader->indices[axis];
                  });
         });
}

/// The loop that computes `members`, of which the last becomes its result.
Loop buildChain(const Tensors &members, size_t rank) {
  Tensor *last = members.back();
  Exprs batch = newIndices(ExprSpan(last->shape).first(rank));
  Loop loop{.index = newIndex(product(extentsOf(batch))), .isParallel = true};
  Substitution position = unravel(loop.index, batch);
  for (Expr index : nonUnit(batch))
    loop.body.statements.emplace_back(Let{index, position[index]});

  std::unordered_map<const Tensor *, Tensor *> items;
  for (Tensor *member : members) {
    Exprs inner = newIndices(ExprSpan(member->shape).subspan(rank));
    Exprs indices = batch;
    indices.insert(indices.end(), inner.begin(), inner.end());
    Expr body = transform(elementOf(member, indices), [&](Expr node) {
      if (node->op != Op::Load || !items.contains(node->tensor))
        return node;
      return load(items[node->tensor], indicesOf(node).subspan(rank), guardOf(node));
    });
    Tensor *item = items[member] = newMap(inner, body, member->origin);
    if (item->isMap())
      loop.body.statements.emplace_back(Compute{item});
  }
  loop.body.yields = {items[last]};
  loop.carried = {last};
  last->origin = members.front()->origin + " ... " + last->origin;
  last->body = nullptr;
  return loop;
}

class ChainFinder {
public:
  explicit ChainFinder(Program &program) {
    for (Tensor *output : tensorsAmong(program.body.yields))
      readers[output].push_back(nullptr);
    forEachStatement(program.body, [&](Statement &statement) {
      for (Tensor *operand : operandsOf(statement))
        readers[operand].push_back(mapOf(statement));
    });
    forEachHostBlock(program.body, [&](Block &block) { chainBlock(block); });
  }

private:
  /// How far back the members of a chain may stand.
  static constexpr size_t window = 32;

  void chainBlock(Block &block) {
    for (size_t end = block.statements.size(); end-- > 0;) {
      Tensor *last = mapOf(block.statements[end]);
      size_t rank = last != nullptr && !absorbed.contains(last) ? batchRankOf(last) : 0;
      if (rank == 0 || estimateCount(ExprSpan(last->indices).first(rank)) < minItems)
        continue;
      Tensors members = {last};
      for (size_t place = end; place-- > 0 && end - place <= window;)
        if (Tensor *map = mapOf(block.statements[place]); map != nullptr && canJoin(map, members, rank))
          members.insert(members.begin(), map);
      if (std::ranges::count_if(members, [](const Tensor *member) { return batchRankOf(member) > 0; }) < 2)
        continue;
      absorbed.insert(members.begin(), members.end());
      block.statements[end] = buildChain(members, rank);
    }
  }

  bool canJoin(Tensor *map, const Tensors &members, size_t rank) {
    if (map->isKnown || (asContraction(map->body, map->indices) && batchRankOf(map) < rank))
      return false;
    return std::ranges::all_of(readers[map], [&](Tensor *reader) {
      return std::ranges::count(members, reader) != 0 && readsOwnItem(reader, map, rank);
    });
  }

  /// Null stands for a reader that is not a map.
  std::unordered_map<const Tensor *, Tensors> readers;
  std::unordered_set<const Tensor *> absorbed;
};

} // namespace

void chainBatches(Program &program) {
  ChainFinder{program};
  removeDeadCode(program);
}

} // namespace onnxrule::kernels
