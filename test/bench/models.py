"""Times models beside ONNX Runtime with its default optimizer, all called from Python. A speed above 1 is faster.
`./dev bench ops` times single operators."""

import argparse
import os
import platform
import re
import tempfile
import time
from pathlib import Path

import onnx

import onnxrule
from bench.chart import chart
from bench.engines import OnnxRuntime, OpenVino, Ours, hold_openvino_to_avx2
from bench.footprint import bytes_beyond_weights, footprint_of
from bench.peak import direct_operations, peak_rate
from bench.report import markdown, median_row, plain_line, summary
from bench.results import Costs, Latency, Results, Throughput
from bench.timing import run_times, throughputs
from models.sources import CORE_MODELS, HELD_OUT_MODELS, REAL_MODELS, ZOO_MODELS, tolerance_of, zoo_model
from support.compare import relative_error
from support.graphs import read_data_sets
from support.peer import peer_session

KNOWN_MODELS = ZOO_MODELS + HELD_OUT_MODELS + REAL_MODELS
CPU_COUNT = len(os.sched_getaffinity(0))
EXTRAS = {
    "openvino": "also time OpenVINO, held to f32; the first use installs it",
    "peak": "the share of the cores' peak that each model reaches",
    "throughput": "runs per second with a caller on each CPU",
    "footprint": "load time, peak memory and library size",
}


def parse(arguments):
    parser = argparse.ArgumentParser("./dev bench", description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", metavar="MODEL", help=f"{', '.join(KNOWN_MODELS)}, or a folder of ONNX test data")
    add("--all", action="store_true", help="the whole zoo; the default is its first seven models")
    add("--held-out", action="store_true", help="the models that the compiler is not tuned on")
    add("--real", action="store_true", help="trained models, as their exporters write them")
    add("--threads", type=int, action="append", help="may be repeated; the default is 1 and 2")
    add("--seconds", type=float, default=3, help="the time to spend on each row")
    target = parser.add_mutually_exclusive_group()
    target.add_argument("--cpu", help="the CPU to compile for")
    target.add_argument("--avx2", action="store_true", help="compile for x86-64-v3, and time OpenVINO held to AVX2")
    for name, description in EXTRAS.items():
        add(f"--{name}", action="store_true", help=description)
    add("--full", action="store_true", help="all four of the above")
    add("--report", type=Path, metavar="FOLDER", help="write results.md and speed.svg there")
    options = parser.parse_args(arguments)

    for name in options.models:
        if name not in KNOWN_MODELS and not Path(name, "test_data_set_0").is_dir():
            parser.error(f"{name} is neither a zoo model nor a folder with model.onnx and test_data_set_0")
    options.models += ZOO_MODELS * options.all + HELD_OUT_MODELS * options.held_out + REAL_MODELS * options.real
    options.models = options.models or CORE_MODELS
    if options.full:
        vars(options).update(dict.fromkeys(EXTRAS, True))
    if options.avx2:
        options.cpu, options.openvino = "x86-64-v3", True
    return options


def load(name):
    if name in KNOWN_MODELS:
        return zoo_model(name)
    path = Path(name, "model.onnx")
    return path, [feed for feed, _ in read_data_sets(onnx.load(path, load_external_data=False), path.parent)]


def label_of(path, feed):
    return " ".join([path.parent.name, *("x".join(map(str, first.shape)) for first in list(feed.values())[:1])])


class Benchmark:
    def __init__(self, options):
        self.options = options
        if options.avx2:
            hold_openvino_to_avx2()
        self.engines = [Ours(), OnnxRuntime(), *[OpenVino()] * options.openvino]
        self.peak = peak_rate(options.cpu) if options.peak else None
        self.results = Results([engine.name for engine in self.engines], self.setting())

    def setting(self):
        named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        peers = " and ".join(f"{engine.name} {engine.version()}" for engine in self.engines[1:])
        sentences = [f"Beside {peers}, on {CPU_COUNT} CPUs of {named[1] if named else platform.machine()}."]
        if self.options.cpu:
            sentences.append(f"Compiled for {self.options.cpu}.")
        if self.options.avx2:
            sentences.append("OpenVINO is held to AVX2, except in its f32 matrix products, and ONNX Runtime cannot be.")
        if self.peak:
            sentences.append(f"A core peaks at {self.peak / 1e9:.0f} GFLOP/s in f32.")
        return sentences

    def measure(self, name, library):
        path, feeds = load(name)
        start = time.perf_counter()
        onnxrule.compile_model(path, library, cpu=self.options.cpu)
        compile_seconds = time.perf_counter() - start
        # The peak is that of f32, which says nothing about integer models.
        work = [direct_operations(path, feed) if self.peak and not name.endswith("_int8") else 0 for feed in feeds]
        # Without VNNI, the integer kernels that ONNX Runtime's optimizer picks saturate.
        exact = peer_session(path, optimize=False) if name.endswith("_int8") else None

        for threads in self.options.threads or (1, 2):
            sessions = [engine.open(path, library, threads) for engine in self.engines]
            for feed, operations in zip(feeds, work):
                outputs = [session.run(None, feed) for session in sessions]
                expected = exact.run(None, feed) if exact else outputs[1]
                errors = [relative_error(output, expected) for output in outputs]
                times = run_times(sessions, feed, self.options.seconds)
                correct = errors[0] < tolerance_of(name)
                peak_seconds = self.peak and operations / self.peak / threads
                self.add(Latency(label_of(path, feed), threads, times, errors, correct, compile_seconds, peak_seconds))
        if self.options.throughput:
            sessions = [engine.open(path, library, 1, CPU_COUNT) for engine in self.engines]
            for feed in feeds:
                rates = throughputs(sessions, feed, CPU_COUNT, self.options.seconds / 2)
                self.results.throughputs.append(Throughput(label_of(path, feed), CPU_COUNT, rates))
        if self.options.footprint:
            footprints = [footprint_of(engine, path, library, feeds) for engine in self.engines]
            self.results.costs.append(
                Costs(path.parent.name, compile_seconds, bytes_beyond_weights(library), footprints)
            )

    def add(self, latency):
        row = median_row(self.results.engines, latency)
        if not self.results.latencies:
            print(plain_line(row, row))
        print(plain_line(row, row.values()), flush=True)
        self.results.latencies.append(latency)


def main(arguments):
    options = parse(arguments)
    if options.report:
        options.report.mkdir(parents=True, exist_ok=True)
    benchmark = Benchmark(options)
    results = benchmark.results
    print(*results.setting, "Times are medians.")
    for name in options.models:
        try:
            with tempfile.TemporaryDirectory() as folder:
                benchmark.measure(name, Path(folder, "model.so"))
        except onnxrule.Error as error:
            results.failures.append(f"{name} FAILED: {error}")
    print(f"\n{markdown(results)}" if options.throughput or options.footprint else "\n".join(summary(results)))
    if options.report:
        (options.report / "results.md").write_text(markdown(results))
        (options.report / "speed.svg").write_text(chart(results))
    return bool(results.failures) or not all(one.correct for one in results.latencies)
