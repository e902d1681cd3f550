"""Compiles random graphs, and compares their results with what ONNX Runtime and ONNX's reference give node by node. A
difference is wrong if our own -O0 sides with them, or if both give that for the whole graph. Otherwise it has no
oracle."""

import argparse
import os
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import onnx

from conformance.workers import run_all
from fuzz.borrowed import templates
from fuzz.trial import FAULTS, trial_of
from models.feeds import write_feeds
from support.paths import BUILD

GUARD_PAGES = str(BUILD / "test/fuzz/libguard_pages.so")


def parse(arguments):
    parser = argparse.ArgumentParser("./dev fuzz", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=0, help="the first one")
    add("--count", type=int, default=1000)
    add("--target", default="cpu")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    add("--deadline", type=float, default=120, help="seconds for each graph")
    add("--save", type=Path, metavar="FOLDER", help="shrink each failure, and write it there with its inputs")
    return parser.parse_args(arguments)


def judge(seed, options):
    trial = trial_of(seed, options.target)
    verdict, reason = trial.judge()
    if verdict != "passed" and options.save:
        trial = trial.shrunk(verdict)
        model, feed = trial.build()
        write_feeds(options.save / str(seed), [feed], [[value.array for value in trial.outputs]])
        onnx.save(model, options.save / f"{seed}/model.onnx")
        operators = " ".join(node.op_type for node in model.graph.node)
        reason = f"{trial.judge()[1]} ({trial.options}, opset {trial.graph.opset}: {operators})"
    return verdict, reason


def main(arguments):
    if os.environ.pop("LD_PRELOAD", None) != GUARD_PAGES:
        os.execve(sys.executable, sys.orig_argv, os.environ | {"LD_PRELOAD": GUARD_PAGES})
    options, counts = parse(arguments), Counter()
    templates()  # once for all workers
    seeds = range(options.seed, options.seed + options.count)
    for seed, (verdict, reason) in run_all(partial(judge, options=options), seeds, options.jobs, options.deadline):
        counts[verdict] += 1
        if verdict != "passed":
            print(f"{seed}: {verdict}: {reason}", flush=True)
    print(", ".join(f"{counts[verdict]} {verdict}" for verdict in ("passed", "refused", "no oracle", *FAULTS)))
    return any(counts[verdict] for verdict in FAULTS)
