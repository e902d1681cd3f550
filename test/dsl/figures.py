"""Measures what docs/onnxgen.md says of rules: their length, the time of a try, and the speed of a new contraction."""

import os
import resource
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

import onnxrule
from dsl.test_docs import snippets_of
from support.command import execute
from support.expressions import Builder, call, const
from support.paths import ROOT
from support.rules import database, operators


def rule_lengths():
    """By operator, the lines of all its versions, without blank ones, comments and examples."""
    in_examples = {
        (example["file"], example["line"] + k)
        for example in database().examples
        for k in range(example["text"].count("\n") + 1)
    }

    def length(version):
        lines = Path(version["file"]).read_text().split("\n")
        return sum(
            (version["file"], number) not in in_examples and lines[number - 1].strip()[:1] not in ("", "#")
            for number in range(version["line"], version["last_line"] + 1)
        )

    return {key: sum(map(length, versions)) for key, versions in operators().items()}


def report_time(title, *command):
    start, used = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    execute(*command)
    now = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = now.ru_utime + now.ru_stime - used.ru_utime - used.ru_stime
    print(f"{title}: {time.perf_counter() - start:.2f} s, {cpu:.2f} s of CPU")


def report_contraction(rules, rows, size):
    """The shortest of runs in turn, on one thread."""
    x, weights = (np.random.default_rng(0).standard_normal((n, size), np.float32) for n in (rows, size))
    results = [call("Circulant", x, const(weights[0]), domain="com.example"), call("MatMul", x, const(weights))]
    models = [Builder([result], {"": 21, "com.example": 1}) for result in results]
    sessions = [onnxrule.InferenceSession(one.model.SerializeToString(), rules=rules, threads=1) for one in models]
    best = [np.inf, np.inf]
    for _ in range(200):
        for k, (session, built) in enumerate(zip(sessions, models)):
            start = time.perf_counter()
            session.run(None, built.feed)
            best[k] = min(best[k], time.perf_counter() - start)
    ours, theirs = (2e-9 * rows * size * size / seconds for seconds in best)
    print(f"{rows} rows of {size}: Circulant {ours:.0f} GFLOP/s, MatMul {theirs:.0f} ({ours / theirs:.2f})")


if __name__ == "__main__":
    lengths = rule_lengths()
    print(f"GatherND: {lengths['', 'GatherND']} lines; median of {len(lengths)}: {statistics.median(lengths.values())}")
    report_time("check of all rules", "onnxgen", "check", ROOT / "rules")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        files = {text.split()[1]: text for language, text in snippets_of("tutorial.md") if language == "onnxrule"}
        for name, text in files.items():
            Path(folder, name).write_text(text)
            report_time(f"first test of {name}", "onnxgen", "test", Path(folder, name))
        for shape in [(16, 128), (256, 512), (512, 1024)]:
            report_contraction(Path(folder, "circulant.onnxrule"), *shape)
