"""Times each operator beside ONNX Runtime on one thread, both called from Python. A ratio above 1 is slower."""

import argparse
import re
import statistics
import sys
from functools import partial
from pathlib import Path

import numpy as np

import onnxrule
from bench.cases import CASES, LARGE, SMALL, build_case, operator_of
from bench.timing import best_times
from conformance.workers import run_all
from support.compare import difference, is_float, layout_difference
from support.peer import peer_session
from support.rules import operators

LIMIT = 2
TOLERANCE = 5e-4
DEADLINE_SECONDS = 30
ROW = "{:<32}{:<7}{:>14}{:>17}{:>9}"


def parse(arguments):
    parser = argparse.ArgumentParser("./dev bench ops", description=__doc__)
    parser.add_argument("-k", type=re.compile, default="", metavar="REGEX", help='selects cases, such as "Conv.*large"')
    parser.add_argument("--seconds", type=float, default=0.12, help="the time to spend on each row")
    parser.add_argument("--cpu", help="the CPU to compile for")
    parser.add_argument(
        "--save", type=Path, metavar="FOLDER", help="also write each model there, to look into with onnx-compile"
    )
    return parser.parse_args(arguments)


def is_random(operator):
    return operator != "Dropout" and any(one["random"] for one in operators().get(("", operator), ()))


def mismatch(name, actual, expected):
    """Floats may differ by a share of their output's largest, since sums cancel. Random ones have only a shape."""
    for ours, theirs in zip(actual, expected, strict=True):
        if is_random(operator_of(name)):
            found = layout_difference(ours, theirs, "output")
        else:
            floats = isinstance(theirs, np.ndarray) and is_float(theirs.dtype)
            # ONNX Runtime alone rounds that operator's activations to bytes.
            share = 0.05 if name == "DynamicQuantizeLSTM" else TOLERANCE
            found = difference(ours, theirs, 1e-3, share * float(np.abs(theirs).max() if floats else 1))
        if found:
            return found
    return None


def measure(job, options):
    """A verdict, with the two times if it is "timed", and otherwise with the reason."""
    name, size = job
    built = build_case(name, size)
    try:
        theirs = peer_session(built.model.SerializeToString(), optimize=True)
        expected = theirs.run(None, built.feed)
    except Exception as error:  # ONNX Runtime's errors have no base of their own
        return "refused by ONNX Runtime", str(error)
    built.declare_outputs(expected)
    model = built.model.SerializeToString()
    if options.save:
        options.save.mkdir(parents=True, exist_ok=True)
        (options.save / f"{name} {size.name}.onnx".replace(" ", "_")).write_bytes(model)
    try:
        ours = onnxrule.InferenceSession(model, threads=1, cpu=options.cpu)
        if found := mismatch(name, ours.run(None, built.feed), expected):
            return "wrong", found
    except onnxrule.Error as error:
        return "failed", str(error)
    return "timed", best_times([ours, theirs], built.feed, options.seconds)


def main(arguments):
    options = parse(arguments)
    jobs = [(name, size) for name in CASES for size in (SMALL, LARGE) if options.k.search(f"{name} {size.name}")]
    if not jobs:
        return f"no case matches {options.k.pattern}"
    operators()  # once, before the worker forks
    rows, problems = [], []
    for (name, size), (verdict, detail) in run_all(partial(measure, options=options), jobs, 1, DEADLINE_SECONDS):
        if verdict == "timed":
            rows.append((detail[0] / detail[1], name, size.name, *detail))
        else:
            problems.append(f"{name} {size.name}: {verdict}: {detail.splitlines()[0]}")
        if sys.stderr.isatty():
            print(f"{len(rows) + len(problems)} of {len(jobs)}", end="\r", file=sys.stderr)

    print(ROW.format("case", "size", "onnxrule µs", "ONNX Runtime µs", "ratio"))
    for ratio, name, size, ours, theirs in sorted(rows):
        print(ROW.format(name, size, f"{ours * 1e6:.1f}", f"{theirs * 1e6:.1f}", f"{ratio:.2f}"))
    print(*problems, sep="\n")
    ratios = [row[0] for row in rows]
    if ratios:
        slow = sum(ratio > LIMIT for ratio in ratios)
        print(f"geometric mean {statistics.geometric_mean(ratios):.2f}; {slow} of {len(ratios)} are above {LIMIT}")
    return bool(problems)
