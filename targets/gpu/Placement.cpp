#include "targets/gpu/Placement.h"

#include "targets/gpu/Updates.h"
#include "targets/kernels/Structure.h"
#include "targets/kernels/Uses.h"

#include <llvm/ADT/STLExtras.h>

namespace onnxrule::gpu {

using namespace stage;
using kernels::Tensors;
using kernels::tensorsAmong;

namespace {

constexpr int64_t maxSmallSize = 64;
/// Serial steps that one thread of a GPU may take: alone, and beside many others.
constexpr double maxStepsAlone = 1 << 10, maxStepsInCrowd = 1 << 16;
constexpr int64_t crowd = 32;
/// What a loop whose length is only known at run time counts as.
constexpr double unknownSteps = 1 << 11;

double stepsOf(Expr index) {
  return index != nullptr
             ? std::min(static_cast<double>(index->range.high) + 1, isConst(extentOf(index)) ? HUGE_VAL : unknownSteps)
             : unknownSteps;
}

double stepsOf(const Block &block) {
  double steps = 0;
  for (const Statement &statement : block.statements) {
    if (const auto *loop = std::get_if<Loop>(&statement))
      steps += stepsOf(loop->index) * std::max(stepsOf(loop->body), 1.0);
    else if (const auto *branch = std::get_if<Branch>(&statement))
      steps += std::max(stepsOf(branch->then), stepsOf(branch->otherwise));
  }
  return steps;
}

bool isSerial(const Update &update) {
  UpdateNest nest = nestOf(update);
  double steps = std::max(stepsOf(*nest.body), 1.0);
  for (Expr index : nest.serial)
    steps *= stepsOf(index);
  return steps > (kernels::estimateCount(nest.grid) >= crowd ? maxStepsInCrowd : maxStepsAlone);
}

bool isKernel(const Statement &statement) {
  return std::holds_alternative<Compute>(statement) || std::holds_alternative<Update>(statement);
}

/// The tensors that the statement reads on its own side.
Tensors readsOf(Statement &statement) {
  Tensors reads;
  auto collect = [&](Statement &each) {
    forEachExpr(each, [&](Expr &expr) {
      for (Expr load : kernels::loadsIn(expr))
        reads.push_back(kernels::sourceOf(load));
    });
  };
  collect(statement);
  if (auto *update = std::get_if<Update>(&statement)) {
    forEachStatement(update->body, collect);
    llvm::append_range(reads, update->initial);
  }
  return reads;
}

class Placer {
public:
  Placer(Program &program, const TensorSet &parallel) {
    kernels::forEachHostBlock(program.body, [&](Block &block) {
      for (Statement &statement : block.statements)
        statements.push_back({&statement, readsOf(statement), tensorsAmong(kernels::resultsOf(statement))});
    });
    for (Entry &entry : statements) {
      for (Tensor *result : entry.results)
        definitions[result] = &entry;
      entry.isOnDevice = isKernel(*entry.statement) && !belongsToHost(entry, parallel);
    }
    for (Entry &entry : statements)
      if (!entry.isOnDevice)
        for (Tensor *read : entry.reads)
          if (!isKernel(*entry.statement) || (read->isMap() && !read->body->readsData))
            wantOnHost(read);
  }

  Placement finish() {
    for (Entry &entry : statements) {
      TensorSet &side = entry.isOnDevice ? placement.onDevice : placement.onHost;
      side.insert(entry.reads.begin(), entry.reads.end());
      if (isKernel(*entry.statement))
        side.insert(entry.results.begin(), entry.results.end());
      if (entry.isOnDevice)
        placement.computedOnDevice.insert(entry.results.begin(), entry.results.end());
    }
    // What is only passed on stays where it comes from, and what is only unboxed goes where it is passed to.
    for (Entry &entry : statements)
      for (Tensor *result : entry.results)
        if (!isPlaced(result) && !sourcesOf(result).empty())
          (llvm::any_of(sourcesOf(result), [&](Tensor *each) { return placement.onDevice.contains(each); })
               ? placement.onDevice
               : placement.onHost)
              .insert(result);
    for (Entry &entry : statements)
      for (Tensor *result : entry.results)
        for (Tensor *source : sourcesOf(result))
          if (!isPlaced(source) && placement.onDevice.contains(result))
            placement.onDevice.insert(source);
    for (Entry &entry : statements)
      for (Tensor *result : entry.results)
        if (!isPlaced(result))
          placement.onHost.insert(result);
    for (TensorSet *side : {&placement.onHost, &placement.onDevice})
      std::erase_if(*side, [](const Tensor *tensor) { return tensor->isConstant(); });
    return std::move(placement);
  }

private:
  struct Entry {
    Statement *statement;
    Tensors reads, results;
    bool isOnDevice = false;
  };

  static bool belongsToHost(const Entry &entry, const TensorSet &parallel) {
    if (needsHost(*entry.statement))
      return true;
    if (const auto *update = std::get_if<Update>(entry.statement))
      return !parallel.contains(update->tensors[0]) && isSerial(*update);
    // A list of sizes.
    return entry.reads.empty() && entry.results[0]->type == DType::I64 && isSmall(entry.results[0]);
  }

  [[nodiscard]] bool isPlaced(const Tensor *tensor) const {
    return placement.onHost.contains(tensor) || placement.onDevice.contains(tensor);
  }

  /// What becomes the result of a branch or a loop.
  Tensors sourcesOf(Tensor *result) {
    auto found = definitions.find(result);
    if (found == definitions.end() || isKernel(*found->second->statement))
      return {};
    Statement &statement = *found->second->statement;
    std::vector<Operand> results = kernels::resultsOf(statement);
    size_t position = llvm::find(results, Operand(result)) - results.begin();
    Tensors sources;
    if (const auto *loop = std::get_if<Loop>(&statement))
      sources.push_back(std::get<Tensor *>(loop->initial[position]));
    for (Block *block : blocksOf(statement))
      sources.push_back(std::get<Tensor *>(block->yields[position]));
    return sources;
  }

  /// Waiting for the device costs far more than the small maps that lead up to a size or a condition.
  void wantOnHost(Tensor *tensor) {
    auto found = definitions.find(tensor);
    if (found == definitions.end() || !wanted.insert(tensor).second)
      return;
    Entry &entry = *found->second;
    auto isAtHand = [](const Tensor *read) { return isSmall(read) || read->isConstant(); };
    bool isCheap = tensor->isMap() && (entry.reads.empty() || (isSmall(tensor) && llvm::all_of(entry.reads, isAtHand)));
    entry.isOnDevice &= !isCheap;
    for (Tensor *source : isCheap ? entry.reads : sourcesOf(tensor))
      wantOnHost(source);
  }

  /// Those inside a branch or loop come ahead of it.
  std::vector<Entry> statements;
  std::unordered_map<const Tensor *, Entry *> definitions;
  TensorSet wanted;
  Placement placement;
};

} // namespace

bool isSmall(const Tensor *tensor) { return tensor->size()->range.high <= maxSmallSize; }

Placement place(Program &program, const TensorSet &parallel) { return Placer(program, parallel).finish(); }

} // namespace onnxrule::gpu
