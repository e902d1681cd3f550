// Worker threads. A pool is plain data, which the copies of this code in any number of libraries work on together.
#pragma once

#include "runtime/Abi.h"
#include "runtime/include/onnxrule.h"

namespace onnxrule::runtime {

constexpr int maxThreads = 256;

/// Holds one reference. Null if memory ran out.
onnxrule_pool *createPool();
void retainPool(onnxrule_pool &pool);
void releasePool(onnxrule_pool *pool);

/// Ends the workers if they run this library's code, which may be about to be unloaded. The next launch starts others.
void withdrawCode(onnxrule_pool &pool);

struct Job {
  Kernel kernel;
  CallHeader *call;
  const int64_t *arguments;
  int64_t tasks;
};

/// The most threads that a job is shared among.
int64_t usefulThreads(int64_t tasks, int64_t cycles);

/// Does all of the job's tasks on at most `threads` threads, and on this one alone if the pool is busy.
void runJob(onnxrule_pool &pool, const Job &job, int64_t threads, int64_t cycles);

} // namespace onnxrule::runtime
