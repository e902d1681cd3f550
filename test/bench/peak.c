/* Prints the f32 operations a second that one core reaches with independent multiply-adds. */
#include <stdio.h>
#include <time.h>

#if defined(__AVX512F__)
enum { LANES = 16, CHAINS = 24 };
#elif defined(__AVX__)
enum { LANES = 8, CHAINS = 12 };
#elif defined(__aarch64__)
enum { LANES = 4, CHAINS = 24 };
#else
enum { LANES = 4, CHAINS = 12 };
#endif
enum { STEPS = 200000, TRIES = 300 };

typedef float vector __attribute__((vector_size(4 * LANES)));

static volatile vector source, sink;

static double now() {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double try_once() {
  vector factor = source + 0.5F, term = source + 1, sums[CHAINS];
  for (int chain = 0; chain < CHAINS; ++chain)
    sums[chain] = source;
  double start = now();
  for (int step = 0; step < STEPS; ++step) {
#pragma GCC unroll 24
    for (int chain = 0; chain < CHAINS; ++chain)
      sums[chain] = sums[chain] * factor + term;
  }
  for (int chain = 0; chain < CHAINS; ++chain)
    sink = sums[chain];
  return 2.0 * LANES * CHAINS * STEPS / (now() - start);
}

int main() {
  double best = 0;
  for (int each = 0; each < TRIES; ++each) {
    double rate = try_once();
    best = rate > best ? rate : best;
  }
  printf("%.0f\n", best);
}
