"""What a model costs apart from its runs: load time, memory and file size."""

import multiprocessing
import re
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Footprint:
    load_seconds: float
    # Weights that are mapped are only read by the first run, so the load alone would flatter them.
    first_result_seconds: float
    peak_bytes: int


def memory(field):
    return int(re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) * 1024


def load_and_run(engine, model, library, feeds):
    engine.version()  # imports it
    before, start = memory("VmRSS"), time.perf_counter()
    session = engine.open(model, library, threads=1)
    loaded = time.perf_counter()
    session.run(None, feeds[0])
    answered = time.perf_counter()
    for feed in feeds:
        session.run(None, feed)
    return Footprint(loaded - start, answered - start, memory("VmHWM") - before)


def footprint_of(engine, model, library, feeds):
    """Measured in a fresh process, with the files in the system's cache."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(load_and_run, engine, model, library, feeds).result()


def bytes_beyond_weights(library):
    """All its sections but the weights. The file also has a hole that aligns them."""
    listing = subprocess.run(["llvm-size", "-A", library], check=True, capture_output=True, text=True).stdout
    return sum(int(size) for name, size in re.findall(r"^(\S+) +(\d+) +\d+$", listing, re.M) if "weights" not in name)
