// A job's tasks are cut into one share for each thread, and each share into a few chunks. A thread takes the chunks of
// its own share, and then those left in others. The caller waits only for chunks that somebody has claimed, so a worker
// that is asleep, descheduled or missing costs parallelism, never progress.
#include "runtime/core/Pool.h"

#include "runtime/core/Machine.h"
#include "runtime/core/Memory.h"

#include <algorithm>
#include <atomic>
#include <climits>
#include <csignal>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace onnxrule::runtime {
namespace {

/// Handing work to another core and hearing back costs about 1,000 cycles, and more once the data has to follow.
constexpr int64_t minCyclesPerShare = 7'500;
constexpr int64_t minCyclesPerChunk = 25'000;
constexpr int maxChunks = 5;
/// How many other shares a worker helps with. The caller visits them all.
constexpr int maxVictims = 8;
/// An idle worker spins, then spins while offering its core to others, then sleeps.
constexpr int64_t yieldAfterNanoseconds = 30'000, sleepAfterNanoseconds = 500'000;
constexpr size_t stackBytes = 8 << 20;
/// Neighbouring cache lines are fetched in pairs.
constexpr size_t apart = 2 * cacheLine;

/// Announces a job in one word, so that a worker which is late for it sees a consistent one, and finds nothing left.
struct Ticket {
  uint64_t epoch : 48;
  uint64_t chunks : 4;
  uint64_t shares : 12; ///< Zero tells the workers to end.
};

struct Team;

struct alignas(apart) Share {
  /// `epoch * (maxChunks + 1)` plus the number of that epoch's chunks that are taken.
  std::atomic<uint64_t> claimed;
  /// Chunks finished, over all epochs.
  std::atomic<uint64_t> finished;
};

struct Worker {
  Team *team;
  int share;
  uint64_t epochAtStart;
  pthread_t thread;
};

/// All zero is a team with no workers, which is what the child of a fork finds.
struct Team {
  alignas(apart) std::atomic<Ticket> ticket;
  Job job;

  alignas(apart) std::atomic<uint32_t> wakeUps;
  std::atomic<bool> isAsleep[maxThreads];

  Share shares[maxThreads];

  // Only the thread that holds `isBusy` touches the rest.
  alignas(apart) std::atomic<bool> isBusy;
  uint64_t epoch;
  int workerCount;
  bool cannotGrow;
  /// The one library's code that all workers run.
  void *(*workerCode)(void *);
  uint64_t chunksIssued[maxThreads];
  Worker workers[maxThreads];
};

/// Sleepers wait on a bit of their own, so that a narrow job wakes only those that it needs.
uint32_t wakeBit(int share) { return uint32_t{1} << std::min(share, 31); }

void futex(std::atomic<uint32_t> &word, int operation, uint32_t value, uint32_t bits) {
  syscall(SYS_futex, &word, operation, value, nullptr, nullptr, bits);
}

/// Chunks halve in size, so that most of a share is one call and what is left to steal is fine-grained.
void runChunk(const Job &job, Ticket ticket, int64_t share, int chunk) {
  int64_t shares = ticket.shares;
  auto startOf = [&](int64_t number) { return job.tasks / shares * number + std::min(number, job.tasks % shares); };
  int64_t limit = startOf(share + 1), size = limit - startOf(share);
  int64_t begin = limit - (size >> chunk), end = chunk + 1 == ticket.chunks ? limit : limit - (size >> (chunk + 1));
  if (begin < end)
    job.kernel(job.call, job.arguments, begin, end);
}

void drainShare(Team &team, Ticket ticket, int number) {
  Share &share = team.shares[number];
  uint64_t first = ticket.epoch * uint64_t{maxChunks + 1};
  uint64_t seen = share.claimed.load(std::memory_order_relaxed);
  while (seen < first + ticket.chunks) {
    uint64_t next = std::max(seen, first);
    if (!share.claimed.compare_exchange_weak(seen, next + 1, std::memory_order_acquire, std::memory_order_relaxed))
      continue;
    // The job cannot be replaced while this chunk is unfinished.
    runChunk(team.job, ticket, number, static_cast<int>(next - first));
    share.finished.fetch_add(1, std::memory_order_release);
    seen = next + 1;
  }
}

/// Waits for a job that has a share for this worker, or for the order to end.
Ticket awaitTicket(Team &team, int share, uint64_t lastEpoch) {
  auto concernsUs = [&](Ticket ticket) {
    return ticket.epoch != lastEpoch && (ticket.shares > share || !ticket.shares);
  };
  for (int64_t idleSince = nowInNanoseconds();;) {
    for (int spin = 0; spin < 64; ++spin, relax())
      if (Ticket ticket = team.ticket.load(std::memory_order_acquire); concernsUs(ticket))
        return ticket;
    int64_t idle = nowInNanoseconds() - idleSince;
    if (idle > sleepAfterNanoseconds) {
      uint32_t wakeUps = team.wakeUps.load();
      team.isAsleep[share].store(true);
      if (!concernsUs(team.ticket.load()))
        futex(team.wakeUps, FUTEX_WAIT_BITSET_PRIVATE, wakeUps, wakeBit(share));
      // A worker that was woken too late for its job stays up for the next one.
      if (!team.isAsleep[share].exchange(false))
        idleSince = nowInNanoseconds();
    } else if (idle > yieldAfterNanoseconds) {
      sched_yield();
    }
  }
}

void *work(void *argument) {
  const Worker self = *static_cast<Worker *>(argument);
  StandardFloatMode mode;
  pthread_setname_np(pthread_self(), "onnxrule");
  for (uint64_t epoch = self.epochAtStart;;) {
    Ticket ticket = awaitTicket(*self.team, self.share, epoch);
    int shares = ticket.shares;
    if (shares == 0)
      return nullptr;
    int visits = ticket.chunks == 1 ? 1 : std::min(shares, 1 + maxVictims);
    for (int step = 0; step < visits; ++step)
      drainShare(*self.team, ticket, (self.share + step) % shares);
    epoch = ticket.epoch;
  }
}

/// Makes do with fewer if the system refuses a thread.
void startWorkers(Team &team, int count) {
  if (team.workerCount == 0)
    team.workerCode = work;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stackBytes);
  // Workers inherit this mask, which leaves the program's signals to its own threads.
  sigset_t all, saved;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &saved);
  while (team.workerCount < count && !team.cannotGrow) {
    Worker &worker = team.workers[team.workerCount];
    worker = {&team, team.workerCount + 1, team.epoch};
    team.cannotGrow = pthread_create(&worker.thread, &attributes, team.workerCode, &worker) != 0;
    team.workerCount += !team.cannotGrow;
  }
  pthread_sigmask(SIG_SETMASK, &saved, nullptr);
  pthread_attr_destroy(&attributes);
}

void announce(Team &team, Ticket ticket, int workers) {
  team.ticket.store(ticket);
  uint32_t bits = 0;
  for (int share = 1; share <= workers; ++share)
    if (team.isAsleep[share].load() && team.isAsleep[share].exchange(false))
      bits |= wakeBit(share);
  if (bits) {
    team.wakeUps.fetch_add(1);
    futex(team.wakeUps, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, bits);
  }
}

template <typename Condition> void spinUntil(Condition isMet) {
  for (int64_t spin = 0; !isMet(); ++spin) {
    if (spin < 2048)
      relax();
    else
      sched_yield();
  }
}

bool tryAcquire(Team &team) {
  return !team.isBusy.load(std::memory_order_relaxed) && !team.isBusy.exchange(true, std::memory_order_acquire);
}

void runTogether(Team &team, const Job &job, int shares, int64_t cycles) {
  auto chunks = std::clamp<int64_t>(cycles / shares / minCyclesPerChunk, 1, maxChunks);
  Ticket ticket = {++team.epoch, static_cast<uint64_t>(chunks), static_cast<uint64_t>(shares)};
  team.job = job;
  announce(team, ticket, shares - 1);
  for (int share = 0; share < shares; ++share)
    drainShare(team, ticket, share);
  for (int share = 0; share < shares; ++share) {
    uint64_t issued = team.chunksIssued[share] += chunks;
    spinUntil([&] { return team.shares[share].finished.load(std::memory_order_acquire) == issued; });
  }
}

} // namespace
} // namespace onnxrule::runtime

struct onnxrule_pool {
  std::atomic<int64_t> references = 1;
  onnxrule::runtime::Team *team = nullptr;
};

namespace onnxrule::runtime {

onnxrule_pool *createPool() {
  auto *pool = create<onnxrule_pool>();
  void *team =
      pool ? mmap(nullptr, sizeof(Team), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
  if (team == MAP_FAILED) {
    destroy(pool);
    return nullptr;
  }
  madvise(team, sizeof(Team), MADV_WIPEONFORK);
  pool->team = static_cast<Team *>(team);
  return pool;
}

void retainPool(onnxrule_pool &pool) { pool.references.fetch_add(1); }

void releasePool(onnxrule_pool *pool) {
  // No worker is left by now: each model withdrew its code before it let go.
  if (pool && pool->references.fetch_sub(1) == 1) {
    munmap(pool->team, sizeof(Team));
    destroy(pool);
  }
}

void withdrawCode(onnxrule_pool &pool) {
  Team &team = *pool.team;
  spinUntil([&] { return tryAcquire(team); });
  if (team.workerCode == work) {
    announce(team, {++team.epoch, 0, 0}, team.workerCount);
    for (int i = 0; i < team.workerCount; ++i)
      pthread_join(team.workers[i].thread, nullptr);
    team.workerCount = 0;
    team.cannotGrow = false;
    team.workerCode = nullptr;
  }
  team.isBusy.store(false, std::memory_order_release);
}

int64_t usefulThreads(int64_t tasks, int64_t cycles) {
  return std::clamp<int64_t>(cycles / minCyclesPerShare, 1, tasks);
}

void runJob(onnxrule_pool &pool, const Job &job, int64_t threads, int64_t cycles) {
  Team &team = *pool.team;
  int64_t shares = std::min(threads, usefulThreads(job.tasks, cycles));
  if (shares < 2 || !tryAcquire(team)) {
    job.kernel(job.call, job.arguments, 0, job.tasks);
    return;
  }
  if (team.workerCount < shares - 1 && !team.cannotGrow)
    startWorkers(team, static_cast<int>(shares - 1));
  runTogether(team, job, static_cast<int>(shares), cycles);
  team.isBusy.store(false, std::memory_order_release);
}

} // namespace onnxrule::runtime
