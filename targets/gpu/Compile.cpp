#include "targets/gpu/Compile.h"

#include "targets/cpu/Backend.h"
#include "targets/cpu/ConstantFolding.h"
#include "targets/gpu/Attention.h"
#include "targets/gpu/HostProgram.h"
#include "targets/gpu/Updates.h"
#include "targets/kernels/Passes.h"

namespace onnxrule::gpu {

using namespace stage;

namespace {

void collectKernels(Kernels &kernels, Compiled &compiled) {
  compiled.images = kernels.compileAll();
  runtime::DeviceNeeds &needs = compiled.needs;
  for (const Kernel &kernel : kernels.kernels) {
    compiled.kernels.push_back(
        {kernel.workgroup.size, kernel.argumentCount, kernel.writeCount, kernel.readCount, kernel.workgroup.shuffles});
    needs = {needs.features | kernel.needs.features, std::max(needs.groupSize, kernel.needs.groupSize),
             std::max(needs.sharedBytes, kernel.needs.sharedBytes),
             std::max(needs.subgroupSize, kernel.needs.subgroupSize)};
  }
  compiled.messages = kernels.messages;
}

} // namespace

Compiled compile(Program &program, const cpu::Options &options, const Backend &backend) {
  kernels::foldEmptyReductions(program);
  kernels::removeDeadCode(program);
  if (options.optimize)
    kernels::fuse(program);
  else
    kernels::hoistSharedLoops(program);
  TensorSet parallel = parallelizeUpdates(program);
  parallelizeSorts(program);
  kernels::expandSorts(program);
  parallelizeReductions(program);
  if (options.optimize) {
    kernels::chooseOrders(program, quad);
    packWeights(program);
    fuseAttention(program, backend.getDescription());
  }
  kernels::removeDeadCode(program);
  cpu::foldConstants(program);
  kernels::removeDeadCode(program);

  Compiled compiled;
  cpu::Module module(options.cpu);
  Kernels kernels(backend);
  emitProgram(module, kernels, program, place(program, parallel), options.optimize, compiled);
  if (options.stop == cpu::Options::Stop::Scheduled) {
    compiled.host.code = compiled.schedule;
    return compiled;
  }
  compiled.host.code = cpu::generateCode(module, options.stop);
  if (options.stop == cpu::Options::Stop::Loops)
    for (llvm::raw_string_ostream out(compiled.host.code); const Kernel &kernel : kernels.kernels)
      kernel.module.get().print(out << '\n');
  collectKernels(kernels, compiled);
  return compiled;
}

} // namespace onnxrule::gpu
