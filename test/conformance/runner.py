"""Runs ONNX's own test data, and fails unless it all passes. docs/conformance.md lists the few exceptions."""

import argparse
import os
import re
from collections import Counter, defaultdict
from functools import partial

from conformance.cases import HOST_ONLY, SUITES, Variant, cases_of, judge
from conformance.workers import run_all
from support.graphs import nodes_of
from support.paths import ROOT
from support.vulkan import VALIDATION

VERDICTS = ("passed", "disputed", "refused", "wrong", "crashed", "hung")


def parse(arguments):
    parser = argparse.ArgumentParser("./dev conformance", description=__doc__)
    add = parser.add_argument
    add("-k", dest="pattern", default="", help="only cases whose name matches this regular expression")
    add("--op", action="append", default=[], help="only cases that use one of these operators (A,B or repeated)")
    add("--suite", action="append", choices=SUITES, help="may be repeated; the default is all")
    add("--hard", action="store_true", help="only the cases of test/hard-cases.txt")
    add("-O0", dest="optimize", action="store_false", help="compile without rewrites, fusion and tuning")
    add("--constant-inputs", action="store_true", help="turn the inputs into initializers")
    add("--unknown-dims", action="store_true", help="make every dim of every float input unknown")
    add("--target", default="cpu")
    add("--arch", help="the GPUs to compile for")
    add("--validate", action="store_true", help="under Vulkan's validation layer, whose messages count as crashes")
    add("--cpu", help="the CPU to compile for")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    add("--deadline", type=float, default=120, help="seconds for each case")
    add("-v", "--verbose", action="store_true", help="list every case, with its path and the whole reason")
    return parser.parse_args(arguments)


def operators_of(case):
    model = case.model()
    local = {(function.domain, function.name) for function in model.functions}
    return {(node.domain, node.op_type) for node in nodes_of(model)} - local


def select(options):
    cases = [case for suite in options.suite or SUITES for case in cases_of(suite)]
    cases = [case for case in cases if re.search(options.pattern, case.name)]
    if options.hard:
        hard = set((ROOT / "test/hard-cases.txt").read_text().split())
        cases = [case for case in cases if case.name in hard]
    if wanted := {name for names in options.op for name in names.split(",")}:
        cases = [case for case in cases if any(name in wanted for _, name in operators_of(case))]
    if not cases:
        raise SystemExit("no case matches")
    return cases


def is_excused(case, verdict, reason):
    """Gradient differentiates a graph, which is no part of running one."""
    return verdict == "disputed" or (verdict == "refused" and "test_gradient_of" in case.name and "Gradient" in reason)


def main(arguments):
    """Prints a report, and counts the cases that "passed", "failed" and were excused, as "skipped"."""
    options = parse(arguments)
    variant = Variant(
        options.optimize, options.constant_inputs, options.unknown_dims, options.target, options.cpu, options.arch
    )
    cases = select(options)
    if options.validate:
        os.environ.update(VALIDATION)
    verdicts, counts, on_host = defaultdict(Counter), Counter(), []
    for case, (verdict, reason) in run_all(partial(judge, variant=variant), cases, options.jobs, options.deadline):
        verdicts[case.suite][verdict] += 1
        counts["passed" if verdict == "passed" else "skipped" if is_excused(case, verdict, reason) else "failed"] += 1
        on_host += [case] * (reason == HOST_ONLY)
        if options.verbose:
            print(f"{verdict:9}{case.name} ({case.path or 'generated'}) {reason}", flush=True)
        elif verdict != "passed":
            first_line = reason.partition("\n")[0]
            print(f"{verdict:9}{case.name}: {first_line}", flush=True)
    for suite, found in verdicts.items():
        print(f"{suite}, {found.total()} cases:", ", ".join(f"{found[verdict]} {verdict}" for verdict in VERDICTS))
    if on_host:
        names = Counter("+".join(sorted({name for _, name in operators_of(case)} - {"Constant"})) for case in on_host)
        listing = ", ".join(f"{name or 'Constant'} {count}" for name, count in sorted(names.items()))
        print(f"{len(on_host)} launch no kernel on the device: {listing}")
    return counts
