#include "targets/kernels/MemoryPlan.h"

#include "targets/kernels/Nest.h"
#include "targets/kernels/Uses.h"

#include <algorithm>
#include <map>

namespace onnxrule::kernels {

using namespace stage;

namespace {

constexpr int64_t alignment = 64;
/// Larger tensors get a slot, so that a branch that never runs reserves no memory for them.
constexpr int64_t maxArenaTensor = int64_t{1} << 30;

/// Takes the smallest gap that fits, so that the working set stays small and warm.
class Arena {
public:
  int64_t allocate(int64_t bytes) {
    auto best = gaps.end();
    for (auto gap = gaps.begin(); gap != gaps.end(); ++gap)
      if (gap->second >= bytes && (best == gaps.end() || gap->second < best->second))
        best = gap;
    if (best == gaps.end() && !gaps.empty() && gaps.rbegin()->first + gaps.rbegin()->second == size)
      --best;
    auto [offset, room] =
        best != gaps.end() ? std::pair<int64_t, int64_t>(*best) : std::pair<int64_t, int64_t>(size, 0);
    gaps.erase(offset);
    if (room > bytes)
      gaps[offset + bytes] = room - bytes;
    size = std::max(size, offset + bytes);
    sizes[offset] = bytes;
    return offset;
  }

  void release(int64_t offset) {
    auto gap = gaps.emplace(offset, sizes.at(offset)).first;
    if (gap != gaps.begin() && std::prev(gap)->first + std::prev(gap)->second == offset)
      --gap;
    for (auto next = std::next(gap); next != gaps.end() && gap->first + gap->second == next->first;) {
      gap->second += next->second;
      next = gaps.erase(next);
    }
  }

  [[nodiscard]] int64_t getSize() const { return size; }

private:
  std::map<int64_t, int64_t> gaps;
  std::unordered_map<int64_t, int64_t> sizes;
  int64_t size = 0;
};

/// One entry for each time that the statement, or one inside it, uses a tensor.
Tensors deepOperandsOf(Statement &statement) {
  Tensors tensors = operandsOf(statement);
  for (Block *block : blocksOf(statement))
    forEachStatement(*block,
                     [&](Statement &inner) { std::ranges::copy(operandsOf(inner), std::back_inserter(tensors)); });
  return tensors;
}

class Planner {
public:
  explicit Planner(const MemoryScope &scope) : scope(scope) {}

  MemoryPlan run(Program &program) {
    std::vector<std::optional<Place>> outputs;
    for (size_t number = 0; number < program.body.yields.size(); ++number)
      outputs.push_back(scope.holdsOutputs ? std::optional(Place{Place::Kind::Output, static_cast<int64_t>(number)})
                                           : std::nullopt);
    planBlock(program.body, outputs);
    plan.arenaBytes = arena.getSize();
    return std::move(plan);
  }

private:
  /// Tensors that take turns in one piece of memory.
  struct Life {
    Tensor *first = nullptr;
    size_t lastUse = 0;
    bool isKernelResult = false;
    std::optional<Place> destination;
  };

  void planBlock(Block &block, const std::vector<std::optional<Place>> &destinations) {
    std::vector<Life> lives;
    std::unordered_map<const Tensor *, size_t> lifeOf;
    findLives(block, lives, lifeOf);
    for (size_t position = 0; position < block.yields.size(); ++position) {
      auto *const *tensor = std::get_if<Tensor *>(&block.yields[position]);
      if (tensor == nullptr || !lifeOf.contains(*tensor))
        continue;
      Life &life = lives[lifeOf[*tensor]];
      life.lastUse = block.statements.size();
      if (life.isKernelResult && !life.destination)
        life.destination = destinations[position];
    }

    std::vector<std::vector<Place>> released(block.statements.size() + 1);
    for (size_t step = 0; step <= block.statements.size(); ++step) {
      if (step < block.statements.size()) {
        Statement &statement = block.statements[step];
        for (Tensor *tensor : tensorsAmong(resultsOf(statement))) {
          if (!lifeOf.contains(tensor) || plan.places.contains(tensor))
            continue;
          const Life &life = lives[lifeOf[tensor]];
          if (life.first != tensor)
            plan.places[tensor] = plan.places.at(life.first);
          else if (life.destination)
            plan.places[tensor] = *life.destination;
          else
            released[life.lastUse].push_back(plan.places[tensor] = allocate(tensor, life.isKernelResult));
        }
        planInside(statement, released[step]);
      }
      for (Place place : released[step])
        release(place);
    }
  }

  void findLives(Block &block, std::vector<Life> &lives, std::unordered_map<const Tensor *, size_t> &lifeOf) const {
    std::vector<Tensors> operands;
    std::unordered_map<const Tensor *, size_t> lastUse;
    for (Statement &statement : block.statements) {
      for (Tensor *tensor : operands.emplace_back(deepOperandsOf(statement)))
        lastUse[tensor] = operands.size() - 1;
    }
    for (Tensor *tensor : tensorsAmong(block.yields))
      lastUse[tensor] = block.statements.size();

    for (size_t step = 0; step < block.statements.size(); ++step) {
      Statement &statement = block.statements[step];
      if (std::holds_alternative<Unbox>(statement))
        continue;
      const auto *update = std::get_if<Update>(&statement);
      Tensors results = tensorsAmong(resultsOf(statement));
      for (size_t position = 0; position < results.size(); ++position) {
        if (!scope.holds(results[position]))
          continue;
        // A tensor that is computed in parts lives from the first on.
        if (auto earlier = lifeOf.find(results[position]); earlier != lifeOf.end()) {
          lives[earlier->second].lastUse = std::max(lives[earlier->second].lastUse, step);
          continue;
        }
        Tensor *initial = update != nullptr && !update->initial.empty() ? update->initial[position] : nullptr;
        bool isInPlace = initial != nullptr && lifeOf.contains(initial) && lives[lifeOf[initial]].isKernelResult &&
                         lastUse[initial] == step && std::ranges::count(operands[step], initial) == 1;
        if (!isInPlace)
          lives.push_back(
              {results[position], 0,
               update != nullptr || chainOf(statement) != nullptr || std::holds_alternative<Compute>(statement)});
        size_t life = isInPlace ? lifeOf[initial] : lives.size() - 1;
        lifeOf[results[position]] = life;
        lives[life].lastUse = std::max(step, lastUse[results[position]]);
      }
    }
  }

  void planInside(Statement &statement, std::vector<Place> &released) {
    if (std::holds_alternative<Update>(statement) || chainOf(statement) != nullptr || blocksOf(statement).empty())
      return;
    std::vector<std::optional<Place>> destinations;
    for (const Operand &result : resultsOf(statement)) {
      auto *const *tensor = std::get_if<Tensor *>(&result);
      if (tensor == nullptr || !scope.holds(*tensor)) {
        destinations.emplace_back();
      } else if (std::holds_alternative<Loop>(statement)) {
        released.push_back(plan.nextPlaces[*tensor] = allocate(*tensor, false));
        destinations.emplace_back(released.back());
      } else {
        destinations.emplace_back(plan.places.at(*tensor));
      }
    }
    for (Block *block : blocksOf(statement))
      planBlock(*block, destinations);
  }

  Place allocate(const Tensor *tensor, bool mayUseArena) {
    int64_t bytes = asInt(bytesOf(tensor)).value_or(-1);
    if (mayUseArena && bytes >= 0 && bytes <= maxArenaTensor)
      return {Place::Kind::Arena,
              arena.allocate((std::max<int64_t>(bytes, 1) + alignment - 1) / alignment * alignment)};
    // A slot that held a tensor of the same size need not grow.
    auto slot = std::ranges::find(freeSlots.rbegin(), freeSlots.rend(), bytesOf(tensor),
                                  [&](int64_t each) { return slotBytes[each]; });
    int64_t number = slot != freeSlots.rend()          ? *slot
                     : freeSlots.size() > maxIdleSlots ? freeSlots.front()
                                                       : plan.slotCount++;
    std::erase(freeSlots, number);
    slotBytes[number] = bytesOf(tensor);
    return {Place::Kind::Slot, number};
  }

  void release(Place place) {
    if (place.kind == Place::Kind::Arena)
      arena.release(place.number);
    else
      freeSlots.push_back(place.number);
  }

  static constexpr size_t maxIdleSlots = 4;

  const MemoryScope &scope;
  MemoryPlan plan;
  Arena arena;
  std::vector<int64_t> freeSlots;
  std::unordered_map<int64_t, Expr> slotBytes;
};

} // namespace

Expr bytesOf(const Tensor *tensor) {
  Exprs factors = storedShapeOf(tensor);
  factors.push_back(intConst(byteSize(tensor->type)));
  Expr roughly = floatConst(1);
  for (Expr factor : factors)
    roughly = mul(roughly, cast(factor, DType::F64));
  return select(lessThan(roughly, floatConst(static_cast<double>(maxDim))), product(factors), intConst(-1));
}

MemoryPlan planMemory(Program &program, const MemoryScope &scope) { return Planner(scope).run(program); }

} // namespace onnxrule::kernels
