// A mutex without the C++ library.
#pragma once

#include <pthread.h>

namespace onnxrule::runtime {

struct Mutex {
  pthread_mutex_t handle = PTHREAD_MUTEX_INITIALIZER;
};

class Lock {
public:
  explicit Lock(Mutex &mutex) : mutex(mutex) { pthread_mutex_lock(&mutex.handle); }
  Lock(const Lock &) = delete;
  Lock &operator=(const Lock &) = delete;
  ~Lock() { pthread_mutex_unlock(&mutex.handle); }

private:
  Mutex &mutex;
};

} // namespace onnxrule::runtime
