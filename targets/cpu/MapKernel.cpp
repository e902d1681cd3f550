#include "targets/cpu/MapKernel.h"

#include "gen/stage/Polynomial.h"
#include "targets/cpu/TransposeKernel.h"
#include "targets/kernels/Nest.h"
#include "targets/kernels/Structure.h"
#include "targets/kernels/Uses.h"

namespace onnxrule::cpu {

using namespace stage;
using emit::Values;
using kernels::ceilDiv;
using kernels::Nest;

namespace {

/// A task covers about this many elements, so that finding its place costs little.
constexpr int64_t taskSize = 1024;
constexpr int64_t maxUnrolledExtent = 8;
constexpr int64_t maxUnrolledCopies = 64;

/// An index that picks among alternatives by its value or its remainder, and how many there are.
std::optional<std::pair<Expr, Expr>> findSelector(Expr body, ExprSpan indices) {
  std::optional<std::pair<Expr, Expr>> found;
  walk(body, [&](Expr node) {
    if (!found && node->op == Op::Eq && isConst(node->operands[1])) {
      Expr tested = node->operands[0];
      Expr index = tested->op == Op::Mod ? tested->operands[0] : tested;
      if (std::ranges::contains(indices, index) && asInt(tested->operands.back()).value_or(maxDim) <= maxUnrolledExtent)
        found = {index, tested->operands.back()};
    }
    return !found && dependsOnAny(node, indices);
  });
  return found;
}

/// Operations outside the loops that several elements share.
int64_t workPerElement(Expr body, ExprSpan sharedLoops) {
  int64_t work = 0;
  walk(body, [&](Expr node) {
    bool isLoop = node->op == Op::Fold || node->op == Op::While;
    if (isLoop)
      work += std::ranges::contains(sharedLoops, node) ? 4 : workOf(node);
    else if (node->readsData)
      ++work;
    return !isLoop && node->readsData;
  });
  return work;
}

/// For one task of an update. A run-time number of steps counts as a few.
int64_t estimateCycles(const Block &block) {
  constexpr int64_t cyclesPerStatement = 4, unknownSteps = 8;
  // This much is always worth sharing among threads, and its square does not overflow.
  constexpr int64_t plenty = 1 << 20;
  int64_t cycles = 0;
  for (const Statement &statement : block.statements) {
    if (const auto *loop = std::get_if<Loop>(&statement)) {
      int64_t steps = loop->index != nullptr ? asInt(extentOf(loop->index)).value_or(unknownSteps) : unknownSteps;
      cycles += std::min(steps, plenty) * estimateCycles(loop->body);
    } else {
      cycles += cyclesPerStatement;
    }
  }
  return std::min(cycles, plenty);
}

class MapEmitter {
public:
  MapEmitter(KernelEmitter &kernel, Tensor *map) : kernel(kernel), map(map), nest(Nest::of(map)) {
    nest.splitDivisions();
    unrollSelectors();
    nest.flatten(map);
    loops = kernels::loopsOver(nest.body, nest.indices);
    nest.mergeNeighbours([&](Expr outer, Expr inner) {
      loops = kernels::loopsOver(nest.body, nest.indices);
      return isRow(outer) == isRow(inner) && !std::ranges::contains(unrolled, outer) &&
             !std::ranges::contains(unrolled, inner);
    });
    loops = kernels::loopsOver(nest.body, nest.indices);
    chooseLoops();
  }

  /// Gives the estimated cycles.
  Expr emit() {
    kernel.forEachTask(tasks, [&] {
      if (vector != nullptr && std::ranges::contains(tasks, chunk) && !inner.empty())
        forEachVector(nest, [&](const Nest &part) { emitRow(part); });
      else
        emitRow(nest);
    });
    int64_t work = workPerElement(nest.body, inner.empty() && isRow(vector) ? Exprs() : loops) + 4;
    return ceilDiv(mul(map->size(), intConst(work)), vector != nullptr ? 2 * kernel.getCpu().lanes() : 3);
  }

private:
  /// Whether each of the body's loops has to run again when the index changes.
  bool isRow(Expr index) const {
    return index == nullptr || std::ranges::all_of(loops, [&](Expr loop) { return dependsOn(loop, index); });
  }

  /// Copies of the body for each value of a selector lose their selects, and share what they have in common.
  void unrollSelectors() {
    while (!nest.body->hasLoop && nest.indices.size() > 1) {
      Exprs candidates(nest.indices.begin(), nest.indices.end() - 1);
      std::erase_if(candidates, [&](Expr index) { return std::ranges::contains(unrolled, index); });
      auto selector = findSelector(nest.body, candidates);
      if (!selector || kernels::estimateCount(unrolled) * kernels::estimate(selector->second) > maxUnrolledCopies)
        return;
      auto [index, count] = *selector;
      unrolled.push_back(count == extentOf(index) ? index : nest.split(index, count));
    }
  }

  void chooseLoops() {
    Exprs indices = nest.indices;
    std::erase_if(indices, [&](Expr index) { return std::ranges::contains(unrolled, index); });
    if (!indices.empty() && canVectorize(nest.body, indices.back()) &&
        !(isRow(indices.back()) && prefersLanesInLoops(nest.body, indices, indices.back(), kernel.getCpu()))) {
      vector = indices.back();
      indices.pop_back();
    }
    for (Expr index : indices)
      (isRow(index) ? tasks : inner).push_back(index);

    int64_t lanes = kernel.getCpu().lanes();
    int64_t work = loops.empty() ? kernels::estimateCount(unrolled) : std::max<int64_t>(workOf(nest.body) / 4, 1);
    if (vector != nullptr && isRow(vector)) {
      chunkVectors = inner.empty() ? std::max<int64_t>(taskSize / lanes / work, 1) : 1;
      if (!isTrue(atMost(kernel.vectorsIn(vector), intConst(chunkVectors))) || !inner.empty()) {
        chunk = newIndex(ceilDiv(kernel.vectorsIn(vector), chunkVectors), "chunk");
        tasks.push_back(chunk);
        return;
      }
    }
    if (!inner.empty() || !isRow(vector))
      return;
    work *= vector != nullptr ? std::max(kernels::estimate(extentOf(vector)), lanes) : 1;
    while (tasks.size() > 1 && work * kernels::estimateCount({&tasks.back(), 1}) <= 4 * taskSize) {
      work *= kernels::estimateCount({&tasks.back(), 1});
      serial.insert(serial.begin(), tasks.back());
      tasks.pop_back();
    }
  }

  void forEachVector(const Nest &whole, llvm::function_ref<void(const Nest &)> body) {
    Expr from = chunk != nullptr ? mul(chunk, intConst(chunkVectors)) : intConst(0);
    Expr to = kernel.vectorsIn(vector);
    if (chunk != nullptr)
      to = minimum(to, add(from, intConst(chunkVectors)));
    kernel.forEachVector(vector, from, to, {}, [&](Expr value, Expr mask, mlir::ValueRange) {
      Nest part = whole;
      part.substitute({{vector, value}}, mask);
      body(part);
      return Values();
    });
  }

  void emitRow(const Nest &row) {
    // Shared loops run first, since they could not move out of the branch around a last, partial vector.
    if (!inner.empty() || !isRow(vector))
      walk(row.body, [&](Expr node) {
        if (node->op == Op::Result && !dependsOnAny(node, inner) && (vector == nullptr || !dependsOn(node, vector)))
          kernel.emit(node);
        return node->hasLoop && node->op != Op::Result;
      });
    kernel.forEach(inner.empty() ? serial : inner, [&] {
      if (vector != nullptr && dependsOn(row.position[0], vector))
        forEachVector(row, [&](const Nest &part) { emitElements(part); });
      else
        emitElements(row);
    });
  }

  void emitElements(const Nest &elements) {
    for (int64_t copy = 0; copy < kernels::estimateCount(unrolled); ++copy) {
      Nest one = elements;
      one.substitute(kernels::unravel(intConst(copy), unrolled));
      kernel.store(map, one.position[0], one.body, one.guard);
    }
  }

  KernelEmitter &kernel;
  Tensor *map;
  Nest nest;
  Exprs loops;
  /// From outside in: `tasks`, `serial` (the rest of a task) or `inner` (which share loops), `vector`, `unrolled`.
  Exprs tasks, serial, inner, unrolled;
  Expr vector = nullptr;
  /// Set if tasks divide the vector's index, `chunkVectors` to each.
  Expr chunk = nullptr;
  int64_t chunkVectors = 1;
};

} // namespace

bool prefersLanesInLoops(Expr body, ExprSpan indices, Expr index, const Description &cpu) {
  return std::ranges::any_of(kernels::loopsOver(body, indices), [&](Expr loop) {
    std::optional<Reduction> reduction = asReduction(loop);
    if (!reduction || adjacentIndexOf(mergeIndices(*reduction), cpu) == nullptr)
      return false;
    return 2 * kernels::estimate(extentOf(index)) < cpu.lanes() ||
           std::ranges::any_of(
               kernels::loadsIn(reduction->term),
               [&](Expr load) {
                 Expr stride = strideIn(load->operands[0], index);
                 return dependsOnAny(load, reduction->indices) && (stride == nullptr || kernels::estimate(stride) > 1);
               });
  });
}

Launch emitMap(Module &module, Tensor *map) {
  return launchFromScratch([&] {
    if (std::optional<Launch> transposing = emitTranspose(module, map))
      return *transposing;
    return KernelEmitter::build(module, [&](KernelEmitter &kernel) { return MapEmitter(kernel, map).emit(); });
  });
}

Launch emitUpdate(Module &module, const Update &update) {
  Exprs tasks;
  const Block *body = &update.body;
  while (body->statements.size() == 1) {
    const auto *loop = std::get_if<Loop>(&body->statements.front());
    if (loop == nullptr || !loop->isParallel || !loop->carried.empty() || loop->condition != nullptr ||
        dependsOnAny(extentOf(loop->index), tasks))
      break;
    tasks.push_back(loop->index);
    body = &loop->body;
  }
  return KernelEmitter::build(module, [&](KernelEmitter &kernel) {
    kernel.forEachTask(tasks, [&] { kernel.emitBlock(*body); });
    constexpr int64_t cyclesPerElement = 16;
    return maximum(mul(update.tensors[0]->size(), intConst(cyclesPerElement)),
                   mul(product(extentsOf(tasks)), intConst(estimateCycles(*body))));
  });
}

Launch emitMargins(Module &module, Tensor *tensor) {
  std::vector<int> order = kernels::orderOf(tensor);
  Exprs stored = kernels::storedShapeOf(tensor);
  return KernelEmitter::build(module, [&](KernelEmitter &kernel) {
    kernel.forEachTask({}, [&] {
      // Each margin of an axis is one run of memory for each position of the axes outside it.
      Expr run = product(stored);
      Expr runs = intConst(1);
      for (size_t level = 0; level < order.size(); ++level) {
        int axis = order[level];
        Expr slice = intConst(1);
        for (int later : llvm::drop_begin(order, level + 1))
          slice = mul(slice, stored[later]);
        Expr outer = newIndex(runs);
        Expr after = intConst(tensor->layout.after[axis]);
        for (auto [start, count] : {std::pair(intConst(0), intConst(tensor->layout.before[axis])),
                                    std::pair(sub(stored[axis], after), after)}) {
          Expr element = newIndex(mul(count, slice));
          kernel.forEach({&outer, 1}, [&] {
            kernel.forEachVector(element, intConst(0), kernel.vectorsIn(element), {},
                                 [&](Expr value, Expr mask, mlir::ValueRange) {
                                   kernel.store(tensor, add(add(mul(outer, run), mul(start, slice)), value),
                                                zero(tensor->type), mask != nullptr ? mask : boolConst(true));
                                   return Values();
                                 });
          });
        }
        runs = mul(runs, stored[axis]);
        run = slice;
      }
    });
    return intConst(0);
  });
}

} // namespace onnxrule::cpu
