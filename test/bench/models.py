"""Times models beside ONNX Runtime with its default optimizer, both called from Python. A speed above 1 is faster."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import onnx
import onnxruntime

import onnxrule
from bench.timing import median_times
from models.sources import CORE_MODELS, ZOO_MODELS, tolerance_of, zoo_model
from support.compare import relative_error
from support.graphs import read_data_sets
from support.peer import peer_session

ROW = "{:<30}{:>8}{:>13}{:>17}{:>8}{:>10}{:>11}"


def parse(arguments):
    parser = argparse.ArgumentParser("./dev bench", description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", metavar="MODEL", help=f"{', '.join(ZOO_MODELS)}, or a folder laid out as ONNX's test data")
    add("--all", action="store_true", help="the whole zoo; the default is its first seven models")
    add("--threads", type=int, action="append", help="may be repeated; the default is 1 and 2")
    add("--seconds", type=float, default=5, help="the time to spend on each row")
    add("--cpu", help="the CPU to compile for")
    options = parser.parse_args(arguments)
    for name in options.models:
        if name not in ZOO_MODELS and not Path(name, "test_data_set_0").is_dir():
            parser.error(f"{name} is neither a zoo model nor a folder with model.onnx and test_data_set_0")
    return options


def load(name):
    if name in ZOO_MODELS:
        return zoo_model(name)
    path = Path(name, "model.onnx")
    return path, [feed for feed, _ in read_data_sets(onnx.load(path, load_external_data=False), path.parent)]


def bench(name, options, library):
    """Prints a row for each input and thread count, and yields its speed, or None where the result is wrong."""
    path, feeds = load(name)
    start = time.perf_counter()
    onnxrule.compile_model(path, library, cpu=options.cpu)
    compile_time = f"{time.perf_counter() - start:.2f}"
    for threads in options.threads or (1, 2):
        ours = onnxrule.InferenceSession(library, threads=threads)
        theirs = peer_session(path, optimize=True, threads=threads)
        for feed in feeds:
            error = relative_error(ours.run(None, feed), theirs.run(None, feed))
            correct = error < tolerance_of(name)
            our_time, their_time = median_times([ours, theirs], feed, options.seconds)
            label = f"{path.parent.name} {'x'.join(map(str, next(iter(feed.values())).shape))}"
            times = f"{our_time * 1e3:.4f}", f"{their_time * 1e3:.4f}", f"{their_time / our_time:.2f}x"
            row = ROW.format(label, threads, *times, f"{error:.1e}", compile_time)
            print(row if correct else f"{row}  WRONG", flush=True)
            yield their_time / our_time if correct else None


def main(arguments):
    options = parse(arguments)
    print(f"ONNX Runtime {onnxruntime.__version__}; medians")
    print(ROW.format("model", "threads", "onnxrule ms", "ONNX Runtime ms", "speed", "error", "compile s"))
    results = []
    for name in options.models or (ZOO_MODELS if options.all else CORE_MODELS):
        try:
            with tempfile.TemporaryDirectory() as folder:
                results += bench(name, options, Path(folder, "model.so"))
        except onnxrule.Error as error:
            print(f"{name} FAILED: {error}", flush=True)
            results.append(None)
    if speeds := [speed for speed in results if speed is not None]:
        print(
            f"geometric mean {statistics.geometric_mean(speeds):.2f}x, lowest {min(speeds):.2f}x, of {len(speeds)} rows"
        )
    return None in results
