"""Times several engines against each other on a machine whose speed drifts."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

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


def time_block(session, feed, seconds=BLOCK_SECONDS):
    run, clock, times = session.run, time.perf_counter, []
    run(None, feed)  # wakes its threads, and brings its weights back into cache
    deadline = clock() + seconds
    while (start := clock()) < deadline or len(times) < MIN_BLOCK_RUNS:
        run(None, feed)
        times.append(clock() - start)
    return times


def in_turns(measure, contenders, seconds):
    """For each contender, all the samples that `measure` gave. They take turns for about `seconds` in all."""
    samples = [[] for _ in contenders]
    rounds, deadline = 0, time.perf_counter() + seconds
    while rounds < MIN_ROUNDS or time.perf_counter() < deadline:
        for contender, own in zip(contenders, samples):
            settle()
            own += measure(contender)
        rounds += 1
    return samples


def run_times(sessions, feed, seconds):
    """For each session, the seconds that each of its runs took."""
    return in_turns(lambda session: time_block(session, feed), sessions, seconds)


def median_times(sessions, feed, seconds):
    return [statistics.median(times) for times in run_times(sessions, feed, seconds)]


def best_times(sessions, feed, seconds):
    """The shortest run of each session, which settles much sooner than a median. For sessions without threads."""
    block = seconds / MIN_ROUNDS / len(sessions)
    rounds = [[min(time_block(session, feed, block)) for session in sessions] for _ in range(MIN_ROUNDS)]
    return [min(times) for times in zip(*rounds)]


def throughputs(sessions, feed, callers, seconds):
    """The runs per second of each session when `callers` threads call it at once."""

    def rate(session):
        start = time.perf_counter()
        blocks = list(pool.map(lambda _: time_block(session, feed), range(callers)))
        return [sum(len(block) + 1 for block in blocks) / (time.perf_counter() - start)]

    with ThreadPoolExecutor(callers) as pool:
        return [statistics.median(rates) for rates in in_turns(rate, sessions, seconds)]
