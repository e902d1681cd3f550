#include "targets/cpu/ChainKernel.h"

#include "targets/kernels/Nest.h"

namespace onnxrule::cpu {

using namespace stage;

namespace {

Expr bytesIn(const Tensor *tensor) {
  return mul(product(kernels::storedShapeOf(tensor)), intConst(byteSize(tensor->type)));
}

} // namespace

ChainLaunch emitChain(Module &module, const Loop &loop, Expr workers,
                      llvm::function_ref<std::vector<Launch>(Tensor *)> launchesOf) {
  auto *result = std::get<Tensor *>(loop.carried[0]);
  auto *resultItem = std::get<Tensor *>(loop.body.yields[0]);
  std::vector<std::pair<Tensor *, Expr>> offsets;
  std::vector<Launch> launches;
  Expr lines = intConst(0);
  for (const Statement &statement : loop.body.statements) {
    const auto *compute = std::get_if<Compute>(&statement);
    if (compute == nullptr)
      continue;
    llvm::append_range(launches, launchesOf(compute->tensor));
    if (compute->tensor == resultItem)
      continue;
    offsets.emplace_back(compute->tensor, mul(lines, intConst(64)));
    lines = add(lines, ceilDiv(bytesIn(compute->tensor), 64));
  }
  Tensor *scratch = newTensor(DType::U8, {workers, lines, intConst(64)});

  Launch chain = KernelEmitter::build(module, [&](KernelEmitter &kernel) {
    Expr worker = newIndex(workers, "worker");
    Expr items = extentOf(loop.index);
    auto firstOf = [&](Expr number) { return floorDiv(mul(items, number), workers); };
    kernel.forEachTask({&worker, 1}, [&] {
      for (auto [tensor, offset] : offsets)
        kernel.placeInside(tensor, scratch, add(mul(mul(worker, lines), intConst(64)), offset));
      kernel.loop(loop.index, firstOf(worker), firstOf(add(worker, intConst(1))), {}, [&](mlir::ValueRange) {
        for (const Statement &statement : loop.body.statements)
          if (const auto *let = std::get_if<Let>(&statement))
            kernel.bind(let->var, kernel.emit(let->value));
        kernel.placeInside(resultItem, result, mul(loop.index, resultItem->size()));
        for (const Launch &launch : launches)
          kernel.call(launch);
        return emit::Values();
      });
    });
    Expr cycles = intConst(0);
    for (const Launch &launch : launches)
      cycles = add(cycles, launch.cycles);
    return mul(cycles, items);
  });
  for (const Launch &launch : launches) {
    chain.cost.operations = add(chain.cost.operations, mul(launch.cost.operations, extentOf(loop.index)));
    chain.cost.bytes = add(chain.cost.bytes, mul(launch.cost.bytes, extentOf(loop.index)));
  }
  return {chain, scratch};
}

} // namespace onnxrule::cpu
