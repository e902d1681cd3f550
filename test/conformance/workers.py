"""Long-lived worker processes, each replaced when a job crashes it or runs past its deadline."""

import contextlib
import multiprocessing
import os
import signal
import tempfile
import time
from collections import deque
from multiprocessing.connection import wait


def serve(function, jobs, connection, far_end, scratch):
    far_end.close()  # so that it notices if the parent is gone
    tempfile.tempdir = scratch  # so that nothing is left behind when it is killed
    while True:
        connection.send(function(jobs[connection.recv()]))


class Worker:
    def __init__(self, function, jobs, scratch):
        self.connection, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("fork").Process(
            target=serve, args=(function, jobs, theirs, self.connection, scratch)
        )
        self.process.start()
        os.setpgid(self.process.pid, self.process.pid)  # so that a compiler that it starts ends with it
        theirs.close()

    def start(self, index, seconds):
        self.index, self.deadline = index, time.monotonic() + seconds
        self.connection.send(index)

    def stop(self):
        """Says how the process ended."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.join()
        self.connection.close()
        code = self.process.exitcode
        return signal.strsignal(-code) if code < 0 else f"exit status {code}"


def run_all(function, jobs, count, seconds):
    """Yields each job with its (verdict, reason): what `function` gave, or else that it crashed or hung."""
    pending, busy = deque(range(len(jobs))), []

    def assign(worker):
        if pending:
            worker = worker or Worker(function, jobs, scratch)
            worker.start(pending.popleft(), seconds)
            busy.append(worker)
        elif worker:
            worker.stop()

    with tempfile.TemporaryDirectory() as scratch:
        try:
            for _ in range(count):
                assign(None)
            while busy:
                oldest = busy[0]
                ready = wait([worker.connection for worker in busy], max(0, oldest.deadline - time.monotonic()))
                worker = next((worker for worker in busy if worker.connection in ready), oldest)
                busy.remove(worker)
                job = jobs[worker.index]
                if not ready:
                    worker.stop()
                    outcome, worker = ("hung", f"no result after {seconds:g} s"), None
                else:
                    try:
                        outcome = worker.connection.recv()
                    except (EOFError, ConnectionError):
                        worker.process.join(1)  # lets it finish exiting, to learn the real cause
                        outcome, worker = ("crashed", f"the process that ran it ended: {worker.stop()}"), None
                assign(worker)
                yield job, outcome
        finally:
            for worker in busy:
                worker.stop()
