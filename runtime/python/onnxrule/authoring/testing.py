"""`onnxgen test`"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from onnxrule.authoring import TARGETS
from onnxrule.authoring.compiling import MODES, Target
from onnxrule.authoring.database import Database, Json
from onnxrule.authoring.examples import Examples
from onnxrule.authoring.rewrites import RewriteTest
from onnxrule.errors import LoadError


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def report(subject: Json, headline: str, details: Sequence[str]) -> None:
    print(f"{subject['file']}:{subject['line']}: error: {headline}", *details, sep="\n    ", file=sys.stderr)


def run_examples(database: Database, targets: list[Target], pool: ThreadPoolExecutor) -> int:
    """Gives how many fail."""
    examples = Examples(database)
    # -O0 checks each index, which one target can do for all.
    settings = [(target, mode) for target in targets for mode in MODES if mode != "O0" or target is targets[0]]
    runs = [(batch, *setting) for setting in settings for batch in examples.batches()]
    places: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for (_, target, mode), problems in zip(runs, pool.map(lambda run: examples.problems_of(*run), runs)):
        for example, reason in problems:
            places[id(example)][reason].append(f"{target.name} with {MODES[mode]}")
    for example in database.examples:
        if reasons := places.get(id(example)):
            where = {
                reason: "always" if len(at) == len(settings) else "on " + ", ".join(at)
                for reason, at in reasons.items()
            }
            report(example, example["text"], [f"{reason} ({at})" for reason, at in where.items()])
    return len(places)


def try_rewrite(test: RewriteTest, targets: list[Target], options: argparse.Namespace) -> bool:
    fired_in_example = any(test.name in target.fired for target in targets)
    test.search(options.tries)
    outcomes = [(target, *found) for target in targets if test.samples for found in test.compare(target, test.samples)]
    if not outcomes and not fired_in_example:
        obstacle = "its models fail when they run" if test.samples else test.nearest.obstacle
        advice = "if it can fire, add an example in which it does"
        report(test.rewrite, f"no test fires {test.name}", [f"the nearest of {test.tries} models: {obstacle}", advice])
        return False
    for target, sample, reason in outcomes:
        if reason:
            details = [f"in {test.pattern.describe(sample)}", f"{reason} (on {target.name})"]
            if keep := options.keep:
                Path(keep).mkdir(parents=True, exist_ok=True)
                Path(keep, f"{test.name}.onnx").write_bytes(test.model_of([sample]).model.SerializeToString())
            report(test.rewrite, f"{test.name} changes a result", details)
            return False
    return True


def test_rules(options: argparse.Namespace) -> bool:
    database = Database(options.paths)
    targets = [Target(name, options.paths) for name in options.target or TARGETS]
    for target in targets:
        target.look_for_device()
        if target.obstacle and options.target:
            raise LoadError(target.obstacle)
        if target.obstacle:
            print(f"{target.name}: only compiled for, since {target.obstacle}")
    with ThreadPoolExecutor(max(options.jobs, 1)) as pool:
        failed_examples = run_examples(database, targets, pool)
        tests = [RewriteTest(database, rewrite, options.seed) for rewrite in database.rewrites]
        failed_rewrites = list(pool.map(lambda test: try_rewrite(test, targets, options), tests)).count(False)
    failures = failed_examples + failed_rewrites
    passed = counted(len(database.examples) - failed_examples, "example")
    passed += " and " + counted(len(tests) - failed_rewrites, "rewrite")
    where = ", ".join(target.name for target in targets if not target.obstacle)
    print(f"{passed} passed on {where}" + f"; {failures} failed" * bool(failures))
    return not failures
