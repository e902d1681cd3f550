"""Times a fresh process that opens an .onnx file: with ONNX Runtime, and with onnxrule when its cache has the model."""

import argparse
import os
import pickle
import statistics
import subprocess
import sys
import tempfile

from models.sources import zoo_model

ENGINES = ("onnxruntime", "onnxrule")
SCRIPT = """
import importlib, pickle, sys, time, numpy
feed = pickle.load(sys.stdin.buffer)
times = [time.perf_counter()]
engine = importlib.import_module(sys.argv[1])
times.append(time.perf_counter())
session = engine.InferenceSession(sys.argv[2])
times.append(time.perf_counter())
session.run(None, feed)
times.append(time.perf_counter())
print(*numpy.diff(times))
"""


def start(engine, path, feed, cache):
    """The seconds for the import, the session and the first run."""
    environment = os.environ | {"ONNXRULE_CACHE_DIR": cache, "ONNXRULE_CACHE_SIZE": "10G"}
    command = [sys.executable, "-c", SCRIPT, engine, path]
    done = subprocess.run(command, input=pickle.dumps(feed), stdout=subprocess.PIPE, env=environment, check=True)
    return [float(word) for word in done.stdout.split()]


def main(arguments):
    parser = argparse.ArgumentParser(prog="./dev bench startup", description=__doc__)
    parser.add_argument("models", nargs="*", default=["mlp", "resnet18", "minilm"])
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args(arguments)
    print(f"{'median ms':36}{'import':>10}{'session':>10}{'first run':>10}")
    for name in options.models:
        path, (feed, *_) = zoo_model(name)
        with tempfile.TemporaryDirectory() as cache:
            rows = {"onnxrule, first": [start("onnxrule", path, feed, cache)]}
            rounds = [[start(engine, path, feed, cache) for engine in ENGINES] for _ in range(options.rounds)]
        for label, samples in (rows | dict(zip(ENGINES, zip(*rounds)))).items():
            cells = "".join(f"{1e3 * statistics.median(step):10.1f}" for step in zip(*samples))
            print(f"{name:20}{label:16}{cells}", flush=True)
