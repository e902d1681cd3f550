"""Compiles random graphs, and compares their results with ONNX Runtime's. A difference counts as wrong if ONNX's
reference or our own -O0 sides with ONNX Runtime."""

import argparse
import os
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import onnx

from conformance.workers import run_all
from fuzz.trial import FAULTS, trial_of
from models.feeds import write_feeds


def parse():
    parser = argparse.ArgumentParser("./dev fuzz", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=0, help="the first one")
    add("--count", type=int, default=1000)
    add("--target", default="cpu")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    add("--deadline", type=float, default=120, help="seconds for each graph")
    add("--save", type=Path, metavar="FOLDER", help="shrink each failure, and write it there with its inputs")
    return parser.parse_args()


def judge(seed, options):
    trial = trial_of(seed, options.target)
    verdict, reason = trial.judge()
    if verdict != "passed" and options.save:
        model, feed, _ = (trial.shrunk() if verdict in FAULTS else trial).build()
        write_feeds(options.save / str(seed), [feed])
        onnx.save(model, options.save / f"{seed}/model.onnx")
        reason += f" ({trial.options}, {' '.join(node.op_type for node in model.graph.node)})"
    return verdict, reason


def main():
    options, counts = parse(), Counter()
    seeds = range(options.seed, options.seed + options.count)
    for seed, (verdict, reason) in run_all(partial(judge, options=options), seeds, options.jobs, options.deadline):
        counts[verdict] += 1
        if verdict != "passed":
            print(f"{seed}: {verdict}: {reason}", flush=True)
    print(", ".join(f"{counts[verdict]} {verdict}" for verdict in ("passed", "refused", "no oracle", *FAULTS)))
    return any(counts[verdict] for verdict in FAULTS)


if __name__ == "__main__":
    sys.exit(main())
