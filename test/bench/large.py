"""Compiles and runs a model with gigabytes of weights, checks its result, and measures the memory that this takes."""

import argparse
import multiprocessing
import os
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx

import onnxrule
from support.command import parse_model
from support.compare import relative_error

WIDTH = 4096
TABLE_SHARE = 0.25
PROCESSES = 3


def write_model(folder, gigabytes, layers, dtype):
    """A table, and then products that widen and narrow in turn. Gives a feed and the result for it."""
    random, size = np.random.default_rng(0), np.dtype(dtype).itemsize
    rows = int(gigabytes * 1e9 * TABLE_SHARE / (WIDTH * size))
    wide = int(gigabytes * 1e9 * (1 - TABLE_SHARE) / (layers * WIDTH * size))
    shapes = [(rows, WIDTH), *((wide, WIDTH) if k % 2 else (WIDTH, wide) for k in range(layers))]
    nodes = "".join(f"p{k} = MatMul(x{k}, w{k + 1}) x{k + 1} = Tanh(p{k}) " for k in range(layers))
    model = parse_model(
        f"large (int64[n] ids) => (float[n, ?] y) {{ x0 = Gather(w0, ids) {nodes} y = Cast<to = 1>(x{layers}) }}"
    )
    ids = np.array([0, rows // 2, rows - 1])
    with (folder / "weights").open("wb") as stream:
        for number, shape in enumerate(shapes):
            weights = random.random(shape, np.float32)
            weights -= 0.5
            weights *= 3 / np.sqrt(shape[0]) if number else 1
            weights = weights.astype(dtype, copy=False)
            value = np.tanh(value @ weights) if number else weights[ids].astype(np.float32)  # noqa: F821
            tensor = model.graph.initializer.add(name=f"w{number}", dims=shape, data_location=onnx.TensorProto.EXTERNAL)
            tensor.data_type = onnx.helper.np_dtype_to_tensor_dtype(weights.dtype)
            for key, text in {"location": "weights", "offset": stream.tell(), "length": weights.nbytes}.items():
                tensor.external_data.add(key=key, value=str(text))
            weights.tofile(stream)
    onnx.save(model, folder / "model.onnx")
    return {"ids": ids}, value


def run_and_wait(library, feed, barrier, results):
    """Reports its proportional share of memory while all the processes hold the model."""
    session = onnxrule.InferenceSession(library, threads=1)
    (output,) = session.run(None, feed)
    barrier.wait()
    share = int(re.search(r"Pss:\s*(\d+) kB", Path("/proc/self/smaps_rollup").read_text())[1]) * 1024
    barrier.wait()
    results.put((output, share))


def main(arguments):
    parser = argparse.ArgumentParser(prog="./dev bench large", description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=3)
    parser.add_argument("--layers", type=int, default=8, help="how many products share the weights")
    parser.add_argument("--type", choices=["float32", "float16"], default="float32")
    options = parser.parse_args(arguments)
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # A child's peak memory starts from its parent's, so this process stays small.
        with ProcessPoolExecutor(1, spawn) as writer:
            feed, expected = writer.submit(
                write_model, folder, options.gigabytes, options.layers, options.type
            ).result()
        weights, start = (folder / "weights").stat().st_size, time.perf_counter()
        compiler = os.posix_spawnp("onnx-compile", ["onnx-compile", "-q", folder / "model.onnx"], os.environ)
        _, status, usage = os.wait4(compiler, 0)
        if status:
            return 1
        peak = usage.ru_maxrss * 1024
        print(f"{weights / 1e9:.2f} GB of weights compile in {time.perf_counter() - start:.1f} s", end=" ")
        print(f"({usage.ru_utime + usage.ru_stime:.1f} s of CPU) and {peak / 1e9:.2f} GB: {peak / weights:.2f}x")

        shared = folder / "model.so", feed, spawn.Barrier(PROCESSES), (results := spawn.Queue())
        for _ in range(PROCESSES):
            spawn.Process(target=run_and_wait, args=shared, daemon=True).start()
        outputs, shares = zip(*(results.get(timeout=600) for _ in range(PROCESSES)))
    error = relative_error(outputs, [expected] * PROCESSES)
    print(f"{PROCESSES} processes that run it hold {sum(shares) / 1e9:.2f} GB in all; relative error {error:.1e}")
    return not error < (1e-4 if options.type == "float32" else 1e-2)
