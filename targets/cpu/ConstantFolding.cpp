#include "targets/cpu/ConstantFolding.h"

#include "gen/stage/MappedFiles.h"
#include "runtime/Abi.h"
#include "targets/cpu/Backend.h"
#include "targets/cpu/MapKernel.h"
#include "targets/kernels/MemoryPlan.h"
#include "targets/kernels/Structure.h"
#include "targets/kernels/Uses.h"

#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/Support/Parallel.h>

#include <atomic>

namespace onnxrule::cpu {

using namespace stage;
using kernels::Tensors;

namespace {

/// Work that is worth a thread of its own.
constexpr int64_t cyclesPerShare = 1 << 18;
/// A constant may be this much larger than those it is made from. Beyond that it is cheaper to compute than to store.
constexpr int64_t maxGrowthBytes = 1 << 20;
constexpr int64_t maxGrowthFactor = 64;
/// What folding may spend on any model. Beyond that, it gets a share for each byte of the model's constants.
constexpr int64_t freeBytes = int64_t{64} << 20;
constexpr int64_t freeOperations = int64_t{1} << 32;
constexpr int64_t operationsPerByte = 1 << 12;

void recordFailure(runtime::CallHeader *call, const char * /*text*/, const int64_t * /*arguments*/) {
  std::atomic_ref(call->failed) = 1;
}

template <typename T> T orThrow(llvm::Expected<T> result) {
  if (!result)
    throw std::logic_error(toString(result.takeError()));
  return std::move(*result);
}

int64_t sizeInBytes(const Tensor *tensor) { return static_cast<int64_t>(kernels::bytesOf(tensor)->bits); }

bool isWorthStoring(const Tensor *map, const Tensors &operands) {
  int64_t limit = maxGrowthBytes;
  for (const Tensor *operand : operands)
    limit += maxGrowthFactor * sizeInBytes(operand);
  return sizeInBytes(map) >= 0 && sizeInBytes(map) <= limit;
}

/// Keeps a small model from taking much memory or time. What does not fit is computed when the model runs.
class Budget {
public:
  bool spendOn(const Tensor *map, const Tensors &operands) {
    for (const Tensor *operand : operands) {
      if (operand->isConstant() && counted.insert(operand->data).second) {
        bytes += maxGrowthFactor * sizeInBytes(operand);
        operations += static_cast<double>(operationsPerByte * sizeInBytes(operand));
      }
    }
    double work = static_cast<double>(kernels::estimate(map->size())) * static_cast<double>(workOf(map->body));
    if (sizeInBytes(map) > bytes || work > operations)
      return false;
    bytes -= sizeInBytes(map);
    operations -= work;
    return true;
  }

private:
  int64_t bytes = freeBytes;
  double operations = freeOperations;
  std::unordered_set<const std::byte *> counted;
};

/// Gives false if a check failed.
bool runKernel(runtime::Kernel kernel, const Launch &launch, Tensor *map, const std::byte *result) {
  std::vector<int64_t> arguments;
  for (Tensor *tensor : kernels::tensorsAmong(launch.arguments))
    arguments.push_back(std::bit_cast<int64_t>(tensor == map ? result : tensor->data));
  runtime::CallHeader call{};
  int64_t tasks = kernels::estimate(launch.tasks);
  int64_t shares = std::min(tasks, kernels::estimate(launch.cycles) / cyclesPerShare + 1);
  // In rounds, so that a model's file and what is made of it are never both in memory.
  int64_t rounds = sizeInBytes(map) / static_cast<int64_t>(releaseInterval) + 1;
  for (int64_t round = 0; round < rounds; ++round) {
    llvm::parallelFor(shares * round / rounds, shares * (round + 1) / rounds, [&](size_t share) {
      auto number = static_cast<int64_t>(share);
      kernel(&call, arguments.data(), tasks * number / shares, tasks * (number + 1) / shares);
    });
    for (Tensor *tensor : kernels::tensorsAmong(launch.arguments))
      if (tensor->isConstant())
        releasePages({tensor->data, static_cast<size_t>(sizeInBytes(tensor))});
  }
  return call.failed == 0;
}

} // namespace

void foldConstants(Program &program) {
  struct Job {
    Tensor *map;
    Tensors operands;
    Launch launch;
    std::string kernel;
  };
  std::vector<Job> jobs;
  Budget budget;
  std::unordered_map<const Tensor *, int> readers;
  std::unordered_set<const Tensor *> folded;
  for (Tensor *output : kernels::tensorsAmong(program.body.yields))
    ++readers[output];
  forEachStatement(program.body, [&](Statement &statement) {
    Tensors operands = kernels::operandsOf(statement);
    for (Tensor *operand : operands)
      ++readers[operand];
    Tensor *map = kernels::mapOf(statement);
    if (map == nullptr || !map->isKnown || !isWorthStoring(map, operands) ||
        !llvm::all_of(operands, [&](Tensor *operand) { return operand->isConstant() || folded.contains(operand); }) ||
        !budget.spendOn(map, operands))
      return;
    if (sizeInBytes(map) == 0)
      return makeConstant(map, allocateConstant(0));
    folded.insert(map);
    jobs.push_back({map, std::move(operands)});
  });
  if (jobs.empty())
    return;

  Module module(describe("native"));
  for (Job &job : jobs) {
    job.launch = emitMap(module, job.map);
    job.launch.function.setLinkage(mlir::LLVM::Linkage::External);
    job.kernel = job.launch.function.getName();
  }
  std::string object = generateCode(module, Options::Stop::Object);
  std::unique_ptr<llvm::orc::LLJIT> jit =
      orThrow(llvm::orc::LLJITBuilder().setPlatformSetUp(llvm::orc::setUpInactivePlatform).create());
  llvm::cantFail(jit->getMainJITDylib().define(llvm::orc::absoluteSymbols(
      {{jit->mangleAndIntern("onnxrule_fail"), llvm::orc::ExecutorSymbolDef::fromPtr(&recordFailure)}})));
  llvm::cantFail(jit->addObjectFile(llvm::MemoryBuffer::getMemBuffer(object, "constants", false)));

  for (Job &job : jobs) {
    if (!llvm::all_of(job.operands, [](Tensor *operand) { return operand->isConstant(); }))
      continue;
    std::byte *result = allocateConstant(sizeInBytes(job.map));
    if (!runKernel(orThrow(jit->lookup(job.kernel)).toPtr<runtime::Kernel>(), job.launch, job.map, result))
      continue;
    makeConstant(job.map, result);
    for (Tensor *operand : job.operands)
      if (--readers[operand] == 0 && folded.contains(operand))
        std::free(const_cast<std::byte *>(operand->data));
  }
}

} // namespace onnxrule::cpu
