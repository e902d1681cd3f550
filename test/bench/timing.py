"""Times several engines against each other on a machine whose speed drifts."""

import statistics
import time

BLOCK_SECONDS = 0.15
MIN_BLOCK_RUNS = 2
MIN_ROUNDS = 3


def settle():
    """Waits until the threads of the engine that ran last have stopped spinning, or for a second at most."""
    step = 0.01
    for _ in range(100):
        before = time.process_time()
        time.sleep(step)
        if time.process_time() - before < step / 10:
            return


def time_block(session, feed):
    run, clock, times = session.run, time.perf_counter, []
    run(None, feed)  # wakes its threads, and brings its weights back into cache
    deadline = clock() + BLOCK_SECONDS
    while (start := clock()) < deadline or len(times) < MIN_BLOCK_RUNS:
        run(None, feed)
        times.append(clock() - start)
    return times


def median_times(sessions, feed, seconds):
    """The median seconds of a run of each session. They take turns in blocks, for about `seconds` in all."""
    times = [[] for _ in sessions]
    rounds, deadline = 0, time.perf_counter() + seconds
    while rounds < MIN_ROUNDS or time.perf_counter() < deadline:
        for session, samples in zip(sessions, times):
            settle()
            samples += time_block(session, feed)
        rounds += 1
    return [statistics.median(samples) for samples in times]
