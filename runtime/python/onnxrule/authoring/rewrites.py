"""Tests a rewrite from its own text: searches for models on which it fires, and runs them with it on and off."""

import json
import random
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from onnxrule.authoring.compare import difference, is_float
from onnxrule.authoring.compiling import Target
from onnxrule.authoring.database import OPSET_OF_RULES, PROGRAMS, Database, Json
from onnxrule.authoring.graphs import Builder
from onnxrule.authoring.samples import Pattern, Sample
from onnxrule.errors import CompileError, Error, InternalError, RunError

# What `cpu` is during the search and the runs. A rewrite must be right whatever it is, and so the test is the same on
# every machine. The first has the largest value of each field.
HARDWARE = ["znver4", "gpu", "x86-64"]
# The search starts afresh after this many tries that come no nearer: while a call is invalid, and once all are valid.
PATIENCE = (120, 600)
SAMPLE_COUNT = 6
TRIES_BETWEEN_SAMPLES = 80

FIRED = (2,)


@dataclass(frozen=True)
class Verdict:
    # Larger is nearer: (0, call, ...) if a call is invalid, (1, step) if the rewrite misses, or FIRED.
    progress: tuple[int, ...]
    obstacle: str = ""
    culprit: int | None = None


class Probe:
    """Asks a running onnx-compile about one model after another."""

    def __init__(self, database: Database, name: str, hardware: str) -> None:
        self.command = [str(PROGRAMS / "onnx-compile"), f"--probe={name}", f"--rewrites-for={hardware}"]
        self.command += [f"--rules={path}" for path in database.paths]
        self.folder = tempfile.TemporaryDirectory(prefix="onnxrule-")
        self.process: subprocess.Popen[bytes] | None = None
        self.count = 0

    def ask(self, model: bytes) -> Json:
        # The compiler frees nothing that it has staged.
        if self.process is None or self.count % 2000 == 0:
            self.stop()
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(self.command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, bufsize=0)
        assert self.process.stdin and self.process.stdout
        self.count += 1
        path = Path(self.folder.name, "model.onnx")
        path.unlink(missing_ok=True)
        path.write_bytes(model)
        self.process.stdin.write(bytes(path) + b"\n")
        reply = b""
        while not reply.endswith(b"\n"):
            if not (more := self.process.stdout.read(65536)):
                raise InternalError(f"onnx-compile ended with status {self.process.wait()}")
            reply += more
        return json.loads(reply)

    def stop(self) -> None:
        if self.process:
            self.process.communicate()

    def close(self) -> None:
        self.stop()
        self.folder.cleanup()


def richness(sample: Sample) -> int:
    """Dims of 1 suit nearly every rule, and so the wandering would settle on them, where they hide mistakes."""
    return sum(min(3, sum(dim > 1 for dim in one.shape)) for one in sample.operands if one.is_present)


def rewritten_difference(actual: Any, expected: Any) -> str | None:
    """Sums in another order differ in proportion to the largest result, and may round to the next byte."""
    if not isinstance(expected, np.ndarray) or not isinstance(actual, np.ndarray) or actual.shape != expected.shape:
        return difference(actual, expected, 1e-4, 1e-4, "the result")
    if is_float(expected.dtype):
        tolerance = 1e-4 if expected.itemsize >= 4 else 2e-2
        magnitudes = np.abs(expected.astype(np.float64))
        largest = float(np.max(magnitudes, where=np.isfinite(magnitudes), initial=0))
        return difference(actual, expected, tolerance, tolerance * largest + 1e-6, "the result")
    if expected.dtype.kind in "iu" and expected.itemsize == 1 and actual.dtype == expected.dtype:
        distance = np.abs(actual.astype(int) - expected)
        if distance.max(initial=0) <= 1 and distance.sum() <= max(1, distance.size // 50):
            return None
    return difference(actual, expected, where="the result")


class RewriteTest:
    def __init__(self, database: Database, rewrite: Json, seed: int) -> None:
        self.database, self.rewrite, self.name = database, rewrite, rewrite["name"]
        self.pattern = Pattern(database, rewrite, random.Random(f"{self.name} {seed}"))
        self.opsets = dict.fromkeys(database.opsets, OPSET_OF_RULES)
        self.samples: list[Sample] = []
        self.hardware = HARDWARE[0]
        self.nearest = Verdict(())
        self.tries = 0

    def model_of(self, samples: list[Sample]) -> Builder:
        return Builder([result for one in samples for result in self.pattern.build(one)[-1].results()], self.opsets)

    def judge(self, probe: Probe, sample: Sample) -> Verdict:
        self.tries += 1
        nodes = self.pattern.build(sample)
        built = Builder(nodes[-1].results(), self.opsets)
        try:
            reply = probe.ask(built.model.SerializeToString())
        except InternalError as error:
            raise InternalError(f"{error} on {self.pattern.describe(sample)}") from None
        if "error" not in reply:
            return Verdict((1, reply["step"]), reply["obstacle"]) if reply["obstacle"] else Verdict(FIRED)
        # The further into its rule a call gets, by operand and then by line, the nearer it is to being valid.
        message = reply["error"]
        culprit = next((k for k, node in enumerate(nodes) if f'"{built.names[id(node)]}"' in message), 0)
        ports = self.pattern.calls[culprit].version["operands"]
        operand = next((k for k, port in enumerate(ports) if f"operand `{port['name']}`" in message), len(ports))
        lines = [int(line) for line in re.findall(r"\.onnxrule:(\d+)", message)]
        return Verdict((0, culprit, operand, *reversed(lines)), message, culprit)

    def climb(self, probe: Probe, most_tries: int) -> Sample | None:
        """Keeps each change that is no step back, and now and then one that is."""
        end = self.tries + most_tries
        while self.tries < end:
            sample = self.pattern.start()
            best = verdict = self.judge(probe, sample)
            anchor, stale, astray = (sample, verdict), 0, 0
            while verdict.progress != FIRED and stale < PATIENCE[best.progress[0]] and self.tries < end:
                changed = self.pattern.change(sample, verdict.culprit)
                found = self.judge(probe, changed)
                if found.progress >= verdict.progress or (not astray and self.pattern.chance.random() < 0.05):
                    sample, verdict = changed, found
                stale = 0 if verdict.progress > best.progress else stale + 1
                astray = astray + 1 if verdict.progress < best.progress else 0
                if not astray:
                    best, anchor = verdict, (sample, verdict)
                elif astray > 15:
                    (sample, verdict), astray = anchor, 0
                self.nearest = max(self.nearest, best, key=lambda one: one.progress)
            if verdict.progress == FIRED:
                return sample
        return None

    def wander(self, probe: Probe, sample: Sample) -> Iterator[Sample]:
        """Other samples that fire. Elements that the search fixed on its way become random where they may."""
        for k, operand in enumerate(sample.operands):
            freed = replace(operand, fill="positive" if operand.type != "i64" else operand.fill)
            changed = replace(sample, operands=(*sample.operands[:k], freed, *sample.operands[k + 1 :]))
            sample = changed if self.judge(probe, changed).progress == FIRED else sample
        largest = max(2000, 2 * sample.size())
        for _ in range(SAMPLE_COUNT):
            yield sample
            for _ in range(TRIES_BETWEEN_SAMPLES):
                changed = self.pattern.change(sample, fixes_values=False)
                is_welcome = richness(changed) >= richness(sample) or self.pattern.chance.random() < 0.1
                if is_welcome and changed.size() <= largest and self.judge(probe, changed).progress == FIRED:
                    sample = changed

    def search(self, tries: int) -> None:
        # Only a rewrite that gets stuck at its `when` could want other hardware.
        for most_tries in (tries // 4, tries - tries // 4):
            for self.hardware in HARDWARE:
                with closing(Probe(self.database, self.name, self.hardware)) as probe:
                    if sample := self.climb(probe, most_tries):
                        self.samples = list(self.wander(probe, sample))
                        return
                if "cpu" not in self.nearest.obstacle:
                    break

    def compare(self, target: Target, samples: list[Sample]) -> list[tuple[Sample, str | None]]:
        """For each sample that runs without the rewrite, how it differs with it."""
        built, hardware = self.model_of(samples), f"--rewrites-for={self.hardware}"
        runs_without = False
        try:
            expected = target.run(built, "static", hardware, f"--disable-rewrite={self.name}")
            runs_without = True
            reasons = list(self.differences(target, built, expected, hardware))
        except Error as error:
            if len(samples) == 1 and not runs_without and not isinstance(error, InternalError):
                return []  # its data is invalid, as an index may be
            reasons = [str(error)]
        if reasons and len(samples) > 1:
            return [found for sample in samples for found in self.compare(target, [sample])]
        return [(sample, reasons[0] if reasons else None) for sample in samples]

    def differences(self, target: Target, built: Builder, expected: list[Any] | None, option: str) -> Iterator[str]:
        results = [target.run(built, "static", option)]
        try:
            results.append(target.run(built, "unknown", option))
        except Error as error:
            # The operators themselves may need to know a dim.
            with suppress(CompileError, RunError):
                target.run(built, "unknown", option, f"--disable-rewrite={self.name}")
                yield f"with unknown dims, {error}"
        for actual in results:
            yield from filter(None, map(rewritten_difference, actual or [], expected or []))
