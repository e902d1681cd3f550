// Maps that feed each other run one block of the last one at a time, so that what passes between them stays in a cache.
// That is how attention does without a matrix of scores, and how convolutions follow each other tile by tile.
#include "targets/kernels/Nest.h"
#include "targets/kernels/Passes.h"
#include "targets/kernels/Regions.h"
#include "targets/kernels/Structure.h"
#include "targets/kernels/Uses.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/STLExtras.h>

namespace onnxrule::kernels {

using namespace stage;

namespace {

/// How far back the members of a chain may stand.
constexpr size_t window = 32;
/// A contraction keeps the multipliers busy if it uses each element of a factor this often.
constexpr double minReuse = 40;
/// Neighbouring blocks both compute the rows that their windows share.
constexpr double maxRepetition = 1.15;
/// An operation takes as long as this many bytes take to go to the last cache and back.
constexpr double bytesPerOperation = 0.25;

/// Of the cache, for blocks and weights. The rest is for what streams through.
constexpr double usableShare = 0.6;

/// Chains matter when run-time dims turn out large, and cost little when they don't.
constexpr int64_t largeDim = 384;

double estimateLarge(Expr value) { return static_cast<double>(estimate(value, largeDim)); }

double estimateBytes(const Tensor *tensor) { return estimateLarge(tensor->size()) * byteSize(tensor->type); }

double estimateRoom(const Region &region) {
  double count = 1;
  for (const Span &span : region)
    count *= estimateLarge(span.room);
  return count;
}

struct Member {
  Tensor *map;
  Region region;
};

struct Chain {
  /// Last first.
  std::vector<Member> members;
  /// An item takes one position of each of the last map's `fixed` axes, and a block of the `blocked` one.
  Order fixed;
  int blocked = 0;
  /// A block starts at `granule * firstGranule`, and takes at most `room` positions.
  int64_t granule = 1, room = 1;
  Expr firstGranule = nullptr;
  /// Shorter blocks would be inefficient.
  int64_t leastGranules = 1;
  /// Roughly the bytes that no longer leave the cache.
  double gain = 0;

  [[nodiscard]] const Member &last() const { return members[0]; }
};

/// The most that the body divides `index` by.
int64_t granuleOf(Expr body, Expr index) {
  int64_t granule = 1;
  walk(body, [&](Expr node) {
    if (node->op == Op::FloorDiv && node->operands[0] == index)
      granule = std::max(granule, asInt(node->operands[1]).value_or(1));
    return dependsOn(node, index);
  });
  return granule;
}

Chain startChain(Tensor *last, llvm::ArrayRef<int> fixed, int blocked, int64_t granule, int64_t room) {
  Chain chain{.fixed = fixed, .blocked = blocked, .granule = granule, .room = room};
  Region region;
  std::ranges::transform(last->shape, std::back_inserter(region), Span::whole);
  for (int axis : fixed)
    region[axis] = {newVar(DType::I64, "item", false, {0, maxDim}), intConst(1), intConst(1)};
  chain.firstGranule = newVar(DType::I64, "start", false, {0, maxDim});
  Expr extent = room == 1 ? intConst(1) : newVar(DType::I64, "extent", false, {1, room});
  assumeTypical(extent, room);
  region[blocked] = {mul(chain.firstGranule, intConst(granule)), extent, intConst(room)};
  chain.members = {{last, region}};
  return chain;
}

/// The loop over the items, with the position of each.
Loop loopOverItems(const Chain &chain, Expr granules) {
  const auto &[last, region] = chain.last();
  Expr dim = last->shape[chain.blocked];
  Expr size = mul(granules, intConst(chain.granule));
  Exprs counts;
  for (int axis : chain.fixed)
    counts.push_back(last->shape[axis]);
  counts.push_back(ceilDiv(dim, size));
  Exprs indices = newIndices(counts);

  Loop loop{.index = newIndex(product(counts)), .isParallel = true};
  Substitution position = unravel(loop.index, indices);
  auto let = [&](Expr var, Expr value) {
    if (!isConst(var))
      loop.body.statements.emplace_back(Let{var, value});
  };
  for (auto [axis, index] : llvm::zip(chain.fixed, indices))
    let(region[axis].start, position[index]);
  let(chain.firstGranule, mul(position[indices.back()], granules));
  let(region[chain.blocked].extent, minimum(size, sub(dim, mul(position[indices.back()], size))));
  return loop;
}

/// Blocks are as equal as they can be, and as many as the threads can share evenly.
Expr granulesInBlock(const Chain &chain, int64_t fittingBytes) {
  const Exprs &shape = chain.last().map->shape;
  Expr one = intConst(1);
  Expr others = one;
  for (int axis : chain.fixed)
    others = mul(others, shape[axis]);
  Expr granules = maximum(ceilDiv(shape[chain.blocked], chain.granule), one);
  Expr threads = ceilDiv(threadCount(), maximum(others, one));
  Expr most = intConst(chain.room / chain.granule);
  // Run-time dims may make the blocks larger than they were estimated to be.
  Expr bytes = one;
  for (const Member &member : llvm::drop_begin(chain.members)) {
    Exprs rooms = {intConst(byteSize(member.map->type))};
    std::ranges::transform(member.region, std::back_inserter(rooms), &Span::room);
    bytes = add(bytes, product(rooms));
  }
  Expr fitting = floorDiv(mul(most, intConst(fittingBytes)), bytes);
  most = minimum(most, maximum(fitting, intConst(chain.leastGranules)));
  return ceilDiv(granules, mul(ceilDiv(ceilDiv(granules, most), threads), threads));
}

/// Each member but the last gets a buffer that holds one block.
using Buffers = std::unordered_map<const Tensor *, std::pair<Tensor *, const Region *>>;

Tensor *bufferFor(const Member &member) {
  Tensor *buffer = newTensor(member.map->type, {}, member.map->origin);
  buffer->layout = member.map->layout;
  for (auto [axis, span] : llvm::enumerate(member.region)) {
    buffer->shape.push_back(span.room);
    if (!span.isWhole() && !buffer->layout.before.empty())
      buffer->layout.before[axis] = buffer->layout.after[axis] = 0;
  }
  return buffer;
}

/// The map of one block of a member.
Tensor *blockOf(const Member &member, const Buffers &buffers) {
  const auto &[map, region] = member;
  Exprs indices, position, overhanging;
  Expr isInside = boolConst(true);
  for (auto [span, dim] : llvm::zip_equal(region, map->shape)) {
    position.push_back(add(span.start, indices.emplace_back(newIndex(span.extent))));
    if (span.overhangs) {
      llvm::append_range(overhanging, span.start->freeVars);
      isInside = both(isInside, inBounds({&position.back(), 1}, {&dim, 1}));
    }
  }
  Expr body = transform(elementOf(map, position), [&](Expr node) {
    if (node->op != Op::Load)
      return node;
    auto buffer = buffers.find(node->tensor);
    const Layout &layout = node->tensor->layout;
    Exprs place(indicesOf(node).begin(), indicesOf(node).end());
    for (auto [axis, index] : llvm::enumerate(place)) {
      if (buffer != buffers.end()) {
        index = sub(index, (*buffer->second.second)[axis].start);
      } else if (dependsOnAny(index, overhanging)) {
        // What is computed past the edge does not count, but must not be read from outside the memory.
        Expr end = add(node->tensor->shape[axis], intConst(layout.zeroed ? layout.after[axis] - 1 : -1));
        index = maximum(minimum(index, end), intConst(layout.zeroed ? -layout.before[axis] : 0));
      }
    }
    return load(buffer != buffers.end() ? buffer->second.first : node->tensor, place, guardOf(node));
  });
  Tensor *block = newPart(indices, map->layout.zeroed ? select(isInside, body, zero(body->type)) : body, map->origin);
  block->layout.order = map->layout.order;
  return block;
}

/// The statements that take the place of the last member.
std::pair<Let, Loop> buildChain(const Chain &chain, int64_t fittingBytes) {
  Expr granules = newVar(DType::I64, "granules", false, {1, chain.room / chain.granule});
  Loop loop = loopOverItems(chain, granules);
  Buffers buffers;
  for (const Member &member : llvm::reverse(chain.members)) {
    Tensor *block = blockOf(member, buffers);
    loop.body.statements.emplace_back(Compute{block});
    if (&member != &chain.last()) {
      block->layout.whole = bufferFor(member);
      block->layout.start.assign(block->rank(), intConst(0));
      buffers[member.map] = {block->layout.whole, &member.region};
      continue;
    }
    const Layout &own = member.map->layout;
    block->layout.whole = homeOf(member.map);
    for (auto [axis, span] : llvm::enumerate(member.region))
      block->layout.start.push_back(own.whole != nullptr ? add(own.start[axis], span.start) : span.start);
    loop.carried = {block->layout.whole};
  }
  for (const Member &member : chain.members)
    member.map->body = nullptr;
  return {Let{granules, granulesInBlock(chain, fittingBytes)}, std::move(loop)};
}

class ChainFinder {
public:
  explicit ChainFinder(int64_t cacheBytes) : cacheBytes(static_cast<double>(cacheBytes)) {}

  void run(Program &program) {
    for (Tensor *output : tensorsAmong(program.body.yields))
      readers[output].push_back(nullptr);
    forEachStatement(program.body, [&](Statement &statement) {
      if (Tensor *map = mapOf(statement))
        readers.try_emplace(map);
      for (Tensor *operand : operandsOf(statement))
        readers[operand].push_back(mapOf(statement));
    });
    // Batches of products go first, since what passes between them can grow with the square of their operands.
    for (bool endsInBatch : {true, false})
      forEachHostBlock(program.body, [&](Block &block) { chainBlock(block, endsInBatch); });
  }

private:
  void chainBlock(Block &block, bool endsInBatch) {
    std::vector<Statement> reversed;
    for (size_t end = block.statements.size(); end-- > 0;) {
      Tensor *last = mapOf(block.statements[end]);
      if (last != nullptr && (!readers.contains(last) || isBatch(last) != endsInBatch))
        last = nullptr;
      Tensors earlier;
      for (size_t back = 1; last != nullptr && back <= end && back <= window; ++back)
        if (Tensor *map = mapOf(block.statements[end - back]); map != nullptr && canJoin(map))
          earlier.push_back(map);
      Chain chain = last != nullptr && !last->isKnown ? bestChain(last, earlier) : Chain();
      if (chain.gain <= 0) {
        reversed.push_back(std::move(block.statements[end]));
        continue;
      }
      auto [size, loop] = buildChain(chain, static_cast<int64_t>(cacheBytes * usableShare));
      reversed.emplace_back(std::move(loop));
      reversed.emplace_back(size);
    }
    std::ranges::reverse(reversed);
    block.statements = std::move(reversed);
  }

  static bool canJoin(const Tensor *map) {
    return !map->isKnown && map->layout.whole == nullptr && !map->body->hasCheck && !callsHost(map->body);
  }

  const std::optional<Contraction> &contractionOf(Tensor *map) {
    auto [entry, isNew] = contractions.try_emplace(map);
    return isNew ? entry->second = asContraction(map->body, map->indices) : entry->second;
  }

  /// Whether it is a batch of products, whose factors are both computed.
  bool isBatch(Tensor *map) {
    const std::optional<Contraction> &sum = contractionOf(map);
    return sum && !readsOnlyKnown(sum->sides[0][0]) && !readsOnlyKnown(sum->sides[1][0]) && map->rank() > 2;
  }

  [[nodiscard]] bool isLarge(const Tensor *tensor) const { return estimateBytes(tensor) > cacheBytes / 2; }

  Chain bestChain(Tensor *last, const Tensors &earlier) {
    Chain best;
    if (callsHost(last->body) || (!isBatch(last) && llvm::none_of(earlier, [&](Tensor *map) { return isLarge(map); })))
      return best;
    Order order = withoutUnitAxes(last, orderOf(last));
    // On a tie, smaller items come first, and then longer blocks.
    for (size_t level = std::max<size_t>(order.size(), 1) - 1; level-- > 0;) {
      int64_t granule = granuleOf(last->body, last->indices[order[level]]);
      Expr dim = last->shape[order[level]];

      int64_t granules = estimate(ceilDiv(dim, granule), largeDim);
      for (; granules > 0; granules = granules * 3 / 4) {
        Chain chain =
            startChain(last, llvm::ArrayRef(order).take_front(level), order[level], granule, granules * granule);
        if (!keepsReuse(chain.last(), chain) || !keepsVectors(chain.last()))
          break;
        grow(chain, earlier);
        chain.leastGranules = granules;
        if (chain.gain > best.gain * 1.01)
          best = std::move(chain);
        else if (chain.gain > best.gain * 0.99 && chain.blocked == best.blocked)
          best.leastGranules = granules;
      }
    }
    return best;
  }

  /// Whether a contraction is as efficient on a block as on the whole.
  bool keepsReuse(const Member &member, const Chain &chain) {
    const std::optional<Contraction> &sum = contractionOf(member.map);
    return !sum || llvm::all_of(sum->sides, [&](const Exprs &side) {
      double whole = 1, block = 1;
      int runTimeAxes = 0;
      for (auto [index, span] : llvm::zip_equal(member.map->indices, member.region)) {
        if (dependsOn(side[0], index)) {
          // Weights are packed once, for all items.
          if (!span.isWhole() && readsOnlyKnown(side[0]))
            return false;
          continue;
        }
        whole *= estimateLarge(extentOf(index));
        block *= estimateLarge(span.room);
        runTimeAxes += !span.isWhole() && !isConst(extentOf(index)) ? 1 : 0;
      }
      // Many short sequences would each make an item of a few rows.
      bool mayBeShort = runTimeAxes > 1 && block <= static_cast<double>(chain.room);
      return block >= std::min(whole, minReuse) && !mayBeShort;
    });
  }

  /// Whether a block still fills vectors, where it is written and where it transposes, and holds whole tiles of a
  /// stencil.
  bool keepsVectors(const Member &member) {
    constexpr double minRun = 16;
    Tensor *map = member.map;
    auto innermostOf = [](const Tensor *tensor) {
      Order order = withoutUnitAxes(tensor, orderOf(tensor));
      return order.empty() ? -1 : order.back();
    };
    for (int axis = 0; axis < map->rank(); ++axis) {
      const Span &span = member.region[axis];
      if (span.isWhole())
        continue;
      auto readsAlong = [&](Expr load) {
        return isLarge(load->tensor) && indicesOf(load)[innermostOf(load->tensor)] == map->indices[axis];
      };
      if (estimateLarge(span.room) < minRun && (axis == innermostOf(map) || llvm::any_of(loadsOf(map), readsAlong)))
        return false;
      if (asInt(mod(span.start, intConst(granuleOf(map->body, map->indices[axis])))) != 0 && isStencil(map->body))
        return false;
    }
    return true;
  }

  /// What the chain reads of a map that nothing else reads.
  std::optional<Region> regionNeeded(Tensor *map, const Chain &chain) {
    std::optional<Region> needed;
    for (Tensor *reader : readers[map])
      if (!llvm::is_contained(llvm::map_range(chain.members, std::mem_fn(&Member::map)), reader))
        return std::nullopt;
    for (const Member &reader : chain.members) {
      for (Expr load : loadsOf(reader.map)) {
        if (load->tensor != map)
          continue;
        std::optional<Region> read = regionRead(reader.map, reader.region, load);
        if (!(needed = read && needed ? hull(*needed, *read) : read))
          return std::nullopt;
      }
    }
    // A position past the edge borrows from the nearest one, so there has to be one whenever there is an item.
    Expr lastDim = chain.last().map->shape[chain.blocked];
    for (int axis = 0; needed && axis < map->rank(); ++axis)
      if ((*needed)[axis].overhangs && map->shape[axis]->range.low < 1 &&
          !isTrue(atMost(lastDim, mul(map->shape[axis], intConst(64)))))
        return std::nullopt;
    return needed;
  }

  const Exprs &loadsOf(Tensor *map) {
    auto [entry, isNew] = loads.try_emplace(map);
    return isNew ? entry->second = loadsIn(map->body) : entry->second;
  }

  /// The bytes of the distinct tensors outside the chain that it reads and `counts` chooses.
  double bytesRead(const Chain &chain, llvm::function_ref<bool(Tensor *)> counts) {
    std::unordered_set<const Tensor *> seen;
    for (const Member &member : chain.members)
      seen.insert(member.map);
    double bytes = 0;
    for (const Member &member : chain.members)
      for (Expr load : loadsOf(member.map))
        bytes += seen.insert(load->tensor).second && counts(load->tensor) ? estimateBytes(load->tensor) : 0;
    return bytes;
  }

  /// Such a block of scores may outgrow the cache. It then still fits the next one, which all the scores would not.
  bool takesFewestRows(const Chain &chain) {
    Tensor *last = chain.last().map;
    auto changes = [&](const Exprs &side) { return dependsOn(side[0], last->indices[chain.blocked]); };
    return isBatch(last) && !llvm::all_of(contractionOf(last)->sides, changes) &&
           static_cast<double>(chain.room) < 1.5 * minReuse;
  }

  /// Takes in earlier maps while they fit the cache, and ends where the chain gains most.
  void grow(Chain &chain, const Tensors &earlier) {
    double items = std::max(estimateLarge(chain.last().map->size()) / estimateRoom(chain.last().region), 1e-9);
    double blockBytes = 0, saved = 0;
    size_t bestCount = 1;
    for (Tensor *map : earlier) {
      std::optional<Region> region = regionNeeded(map, chain);
      if (!region ||
          llvm::none_of(*region, [&](const Span &span) { return dependsOn(span.start, chain.firstGranule); }))
        continue;
      double bytes = estimateRoom(*region) * byteSize(map->type);
      double repetition = items * bytes / std::max(estimateBytes(map), 1.0);
      if (repetition > maxRepetition || !keepsReuse({map, *region}, chain) || !keepsVectors({map, *region}))
        continue;
      chain.members.push_back({map, *region});
      double weights = bytesRead(chain, [](Tensor *source) { return source->isKnown; });
      if (blockBytes + bytes + weights > cacheBytes * usableShare && !(takesFewestRows(chain) && weights < bytes)) {
        chain.members.pop_back();
        continue;
      }
      blockBytes += bytes;
      // One launch for a whole batch of small products is a gain too.
      saved += isLarge(map) || (isBatch(map) && isBatch(chain.last().map)) ? estimateBytes(map) : 0;
      saved -= std::max(repetition - 1, 0.0) * bytesPerOperation * estimateLarge(map->size()) *
               static_cast<double>(workOf(map->body)) / 2;
      // A large source is better left to a chain of its own, with the maps that read it.
      double gain =
          saved - 0.4 * bytesRead(chain, [&](Tensor *source) {
                    return isLarge(source) && readers[source].size() == 1 && llvm::is_contained(earlier, source);
                  });
      if (gain > chain.gain)
        std::tie(chain.gain, bestCount) = std::pair(gain, chain.members.size());
    }
    chain.members.resize(bestCount);
  }

  double cacheBytes;
  /// Of each map that the program came with. Null stands for a reader that is not a map.
  std::unordered_map<const Tensor *, Tensors> readers;
  std::unordered_map<const Tensor *, Exprs> loads;
  std::unordered_map<const Tensor *, std::optional<Contraction>> contractions;
};

} // namespace

void chainBlocks(Program &program, int64_t cacheBytes) {
  ChainFinder(cacheBytes).run(program);
  removeDeadCode(program);
}

} // namespace onnxrule::kernels
