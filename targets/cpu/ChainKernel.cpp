#include "targets/cpu/ChainKernel.h"

#include "targets/cpu/MapKernel.h"
#include "targets/kernels/Nest.h"
#include "targets/kernels/Structure.h"
#include "targets/kernels/Uses.h"

namespace onnxrule::cpu {

using namespace stage;

namespace {

constexpr int64_t cacheLine = 64;

class ChainEmitter {
public:
  ChainEmitter(Module &module, const Loop &loop, LaunchOf launchOf) : module(module), loop(loop) {
    for (const Statement &statement : loop.body.statements) {
      if (const auto *let = std::get_if<Let>(&statement)) {
        lets.push_back(*let);
        atFirstItem[let->var] = substitute(let->value, {{loop.index, intConst(0)}});
        Expr earlier = substitute(let->value, {{loop.index, sub(loop.index, intConst(1))}});
        changes[let->var] = negation(equal(let->value, earlier));
      } else {
        addStep(std::get<Compute>(statement).tensor, launchOf);
      }
    }
  }

  ChainLaunch emit() {
    Expr items = extentOf(loop.index);
    Expr workers = maximum(minimum(kernels::threadCount(), items), intConst(1));
    Tensor *scratch = newTensor(DType::U8, {workers, scratchBytes});
    // The first item is the largest.
    auto overAll = [&](llvm::function_ref<Expr(const Launch &)> amount) {
      Expr total = intConst(0);
      for (const Step &step : steps)
        total = add(total, substitute(amount(step.launch), atFirstItem));
      return mul(total, items);
    };
    Launch chain = KernelEmitter::build(module, [&](KernelEmitter &kernel) {
      Expr worker = newIndex(workers, "worker");
      auto firstOf = [&](Expr number) { return floorDiv(mul(items, number), workers); };
      kernel.forEachTask({&worker, 1}, [&] {
        for (auto [tensor, offset] : offsets)
          kernel.placeInside(tensor, scratch, add(mul(worker, scratchBytes), offset));
        for (const Launch &launch : margins)
          kernel.call(launch);
        kernel.loop(loop.index, firstOf(worker), firstOf(add(worker, intConst(1))), {}, [&](mlir::ValueRange) {
          for (const Let &let : lets)
            kernel.bind(let.var, kernel.emit(let.value));
          for (const Step &step : steps)
            kernel.when(either(step.isStale, equal(loop.index, firstOf(worker))), [&] { kernel.call(step.launch); });
          return emit::Values();
        });
      });
      return overAll([](const Launch &launch) { return launch.cycles; });
    });
    chain.cost = {overAll([](const Launch &launch) { return launch.cost.operations; }),
                  overAll([](const Launch &launch) { return launch.cost.bytes; })};
    return {chain, scratch};
  }

private:
  struct Step {
    Launch launch;
    /// False if the item before left the same result, as it does with the packed keys of one head.
    Expr isStale;
  };

  void addStep(Tensor *map, LaunchOf launchOf) {
    Expr isStale = boolConst(false);
    if (std::optional<Launch> launch = launchOf(map)) {
      for (const Operand &argument : launch->arguments)
        if (auto change = changes.find(argument); change != changes.end())
          isStale = either(isStale, change->second);
      for (Expr var : launch->tasks->freeVars)
        if (changes.contains(var))
          isStale = either(isStale, changes[var]);
      steps.push_back({*launch, isStale});
    }
    Tensor *home = kernels::homeOf(map);
    if (home == std::get<Tensor *>(loop.carried[0]))
      return;
    changes[home] = isStale;
    if (home->layout.zeroed)
      margins.push_back(emitMargins(module, home));
    offsets.emplace_back(home, scratchBytes);
    Expr bytes = mul(product(kernels::storedShapeOf(home)), intConst(byteSize(home->type)));
    scratchBytes =
        add(scratchBytes, mul(kernels::ceilDiv(substitute(bytes, atFirstItem), cacheLine), intConst(cacheLine)));
  }

  Module &module;
  const Loop &loop;
  std::vector<Let> lets;
  Substitution atFirstItem;
  /// When a variable or a tensor differs from that of the item before.
  std::unordered_map<Operand, Expr> changes;
  std::vector<Step> steps;
  std::vector<Launch> margins;
  std::vector<std::pair<Tensor *, Expr>> offsets;
  Expr scratchBytes = intConst(0);
};

} // namespace

ChainLaunch emitChain(Module &module, const Loop &loop, LaunchOf launchOf) {
  return ChainEmitter(module, loop, launchOf).emit();
}

} // namespace onnxrule::cpu
