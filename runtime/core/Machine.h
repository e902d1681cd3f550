// The little that the runtime needs from the processor and the system.
#pragma once

#include <cstdint>
#include <ctime>

namespace onnxrule::runtime {

/// How many CPUs the process may use, by its affinity mask and its control group's quota.
int countUsableCpus();

inline int64_t nowInNanoseconds() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

/// Eases a loop that waits for another thread.
inline void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("isb");
#endif
}

/// While it lives, this thread rounds to nearest, keeps subnormals and traps on nothing. Then its mode and its
/// exception flags are as they were.
class StandardFloatMode {
public:
  StandardFloatMode(const StandardFloatMode &) = delete;
  StandardFloatMode &operator=(const StandardFloatMode &) = delete;

#ifdef __x86_64__
  StandardFloatMode() : saved(__builtin_ia32_stmxcsr()) {
    constexpr unsigned flags = 0x3f, standard = 0x1f80;
    if ((saved & ~flags) != standard)
      __builtin_ia32_ldmxcsr(standard);
  }
  ~StandardFloatMode() {
    if (__builtin_ia32_stmxcsr() != saved)
      __builtin_ia32_ldmxcsr(saved);
  }

private:
  unsigned saved;
#else
  StandardFloatMode() : control(__builtin_arm_rsr64("fpcr")), flags(__builtin_arm_rsr64("fpsr")) {
    if (control)
      __builtin_arm_wsr64("fpcr", 0);
  }
  ~StandardFloatMode() {
    if (control)
      __builtin_arm_wsr64("fpcr", control);
    __builtin_arm_wsr64("fpsr", flags);
  }

private:
  uint64_t control, flags;
#endif
};

} // namespace onnxrule::runtime
