#include "targets/cpu/Compile.h"

#include "targets/cpu/Backend.h"
#include "targets/cpu/ConstantFolding.h"
#include "targets/cpu/HostProgram.h"
#include "targets/kernels/Passes.h"
#include "targets/kernels/Structure.h"

#include <llvm/ADT/StringExtras.h>

namespace onnxrule::cpu {

using namespace stage;

namespace {

TilePlans planAllTiles(Program &program, const Description &cpu) {
  TilePlans plans;
  kernels::forEachMap(program.body, [&](Tensor *map, kernels::Tensors &ahead) {
    if (std::optional<TilePlan> plan = planTiles(map, cpu, ahead))
      plans.emplace(map, std::move(*plan));
  });
  // From here on a tiled map's body only tells what the kernel reads: the packed factor, and not its source.
  for (auto &[map, plan] : plans)
    map->body = substitute(plan.nest.body, {{plan.total, makeReduction(plan.reduction)}});
  return plans;
}

/// A line for each kernel.
std::string describeSchedule(Program &program, const TilePlans &plans) {
  std::string text;
  llvm::raw_string_ostream out(text);
  kernels::forEachHostBlock(program.body, [&](Block &block) {
    for (Statement &statement : block.statements) {
      if (const auto *update = std::get_if<Update>(&statement))
        out << "update # " << update->tensors[0]->origin << '\n';
      Tensor *map = kernels::mapOf(statement);
      if (map == nullptr || map->isKnown)
        continue;
      auto plan = plans.find(map);
      out << (plan != plans.end()  ? "tiled "
              : map->body->hasLoop ? "rows "
                                   : "map ")
          << nameOf(map->type) << '[' << llvm::join(llvm::map_range(map->shape, stage::toString), ", ") << "] order ";
      llvm::interleave(kernels::orderOf(map), out, ",");
      if (kernels::homeOf(map)->layout.zeroed)
        out << " margins";
      if (map->layout.whole != nullptr)
        out << " within [" << llvm::join(llvm::map_range(map->layout.whole->shape, stage::toString), ", ") << ']';
      if (plan != plans.end())
        out << " tile " << plan->second.rows << 'x' << plan->second.vectors << " depth "
            << toString(product(extentsOf(plan->second.reduction.indices))) << (plan->second.packed ? " packed" : "");
      out << " # " << map->origin << '\n';
    }
  });
  return text;
}

} // namespace

Compiled compile(Program &program, const Options &options) {
  kernels::foldEmptyReductions(program);
  kernels::removeDeadCode(program);
  if (options.usesBf16)
    kernels::roundFactors(program, dotsOf(options.cpu, DType::BF16, DType::BF16) == Dots::None);
  TilePlans plans;
  if (options.optimize) {
    if (dotsOf(options.cpu, DType::I16, DType::I8) != Dots::None)
      kernels::widenByteFactors(program);
    kernels::guessDims(program);
    kernels::fuse(program);

    // A panel of four vectors, and the next one that is being fetched, should leave room in the cache for the rows.
    kernels::splitLongSums(program, options.cpu.l2Bytes * 5 / 16 / (4 * options.cpu.lanes()));
    kernels::chooseLayouts(program, options.cpu.lanes());
    kernels::placeJoins(program);
    kernels::removeDeadCode(program);
    kernels::chainBlocks(program, options.cpu.l2Bytes);
    plans = planAllTiles(program, options.cpu);
  } else {
    kernels::hoistSharedLoops(program);
  }
  kernels::removeDeadCode(program);
  kernels::expandSorts(program);

  Compiled compiled;
  if (options.stop == Options::Stop::Scheduled) {
    compiled.code = describeSchedule(program, plans);
    return compiled;
  }
  foldConstants(program);
  kernels::removeDeadCode(program);
  if (options.earlier != nullptr) {
    compiled.entry = options.earlier->entry + "_next";
    compiled.weights = options.earlier->weights;
    compiled.weightBytes = options.earlier->weightBytes;
  }
  Module module(options.cpu);
  HostEmitter(module, program, plans, compiled).emitProgram();
  compiled.code = generateCode(module, options.stop);
  return compiled;
}

} // namespace onnxrule::cpu
