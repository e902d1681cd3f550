// Runs a grid: one workgroup at a time, whose waves take turns from barrier to barrier.
#include "test/rocm/emulator/Wave.h"

#include <algorithm>
#include <cstring>
#include <memory>

namespace onnxrule::emulator {
namespace {

/// No allocation of the host has this address.
constexpr uint64_t argumentAddress = uint64_t{1} << 60;

void start(Wave &wave, const Dispatch &dispatch, uint32_t group) {
  const Kernel &kernel = *dispatch.kernel;
  wave.state = Wave::State::Running;
  wave.next = kernel.code.data();
  wave.stepsLeft = dispatch.stepBudget;
  wave.scratch.assign(size_t{kernel.scratchBytes} * wave.size, static_cast<char>(poison));
  memset(wave.scalars, poison, sizeof wave.scalars);
  for (int pass = 0; pass < wave.passCount(); ++pass)
    memset(wave.vectors[pass], poison, kernel.vectorCount * sizeof(Lanes<uint32_t>));

  uint32_t first = wave.number * wave.size;
  uint32_t count = std::min<uint32_t>(dispatch.groupSize - first, wave.size);
  for (uint32_t lane = 0; lane < count; ++lane)
    wave.vector(0, lane) = first + lane;
  wave.writeScalar({.number = exec, .count = 2}, ~uint64_t{0} >> (64 - count));
  if (kernel.argumentRegister >= 0)
    wave.writeScalar({.number = kernel.argumentRegister, .count = 2}, argumentAddress);
  if (kernel.groupRegister >= 0)
    wave.scalars[kernel.groupRegister] = group;
}

void runUntilItWaits(Wave &wave) {
  const Instruction *current = nullptr;
  try {
    for (wave.state = Wave::State::Running; wave.state == Wave::State::Running;) {
      current = wave.next++;
      if (wave.stepsLeft-- == 0)
        throw Fault("the wave has spent its step budget");
      current->run(wave, *current);
    }
  } catch (const Fault &fault) {
    throw Fault(wave.kernel->name + "+" + std::to_string(current->address) + " '" + current->text +
                "': " + fault.what());
  }
}

void runGroup(std::span<Wave> waves, SharedMemory &shared) {
  for (;;) {
    std::ranges::for_each(waves, runUntilItWaits);
    if (std::ranges::all_of(waves, [](const Wave &wave) { return wave.state == Wave::State::Ended; }))
      return;
    if (std::ranges::any_of(waves, [&](const Wave &wave) { return wave.next != waves[0].next; }))
      throw Fault(waves[0].kernel->name + " has a barrier that not all waves reach");
    shared.passBarrier();
  }
}

} // namespace

void run(const Dispatch &dispatch, const Memory &memory) {
  const Kernel &kernel = *dispatch.kernel;
  size_t count = (dispatch.groupSize + kernel.waveSize - 1) / kernel.waveSize;
  if (count > SharedMemory::maxWaves)
    throw Fault("the workgroup has more waves than the emulator follows");
  auto storage = std::make_unique_for_overwrite<Wave[]>(count);
  std::span waves(storage.get(), count);
  std::string arguments = dispatch.arguments;
  SharedMemory shared;
  for (int number = 0; Wave &wave : waves) {
    wave.size = kernel.waveSize;
    wave.number = number++;
    wave.kernel = &kernel;
    wave.memory = &memory;
    wave.arguments = {argumentAddress, arguments.size(), arguments.data()};
    wave.shared = &shared;
  }
  for (uint32_t group = 0; group < dispatch.groups; ++group) {
    shared.reset(kernel.sharedBytes);
    for (Wave &wave : waves)
      start(wave, dispatch, group);
    runGroup(waves, shared);
  }
}

} // namespace onnxrule::emulator
