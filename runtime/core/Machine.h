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
  StandardFloatMode() {
    asm volatile("mrs %0, fpcr\nmrs %1, fpsr" : "=r"(control), "=r"(flags));
    if (control)
      asm volatile("msr fpcr, xzr");
  }
  ~StandardFloatMode() {
    if (control)
      asm volatile("msr fpcr, %0" ::"r"(control));
    asm volatile("msr fpsr, %0" ::"r"(flags));
  }

private:
  uint64_t control, flags;
#endif
};

} // namespace onnxrule::runtime
