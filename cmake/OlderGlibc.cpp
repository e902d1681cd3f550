// LLVM names temporary files with the only function that it needs from glibc 2.36. With this in its place, the programs
// also run on 2.35, which Ubuntu 22.04 has.
#include <cerrno>
#include <cstdint>
#include <sys/random.h>

extern "C" [[gnu::visibility("hidden")]] uint32_t arc4random() { // NOLINT(readability-identifier-naming)
  uint32_t bits = 0;
  while (getrandom(&bits, sizeof bits, 0) < 0 && errno == EINTR)
    continue;
  return bits;
}
