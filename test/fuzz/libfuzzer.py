"""Runs libFuzzer, with ASan and UBSan, on the rule parser, the importer and onnx-run's readers of tensor files."""

import argparse
import io
import os
import re
import subprocess
import time

import numpy as np

from conformance.cases import cases_of
from support.paths import BUILD, ROOT
from support.samples import ELEMENT_TYPES, sample_of

FOLDER = BUILD / "test/fuzz"
MAX_BYTES = 4096


def rule_seeds():
    texts = [path.read_bytes() for folder in ("rules", "test/dsl") for path in (ROOT / folder).rglob("*.onnxrule")]
    return texts + [paragraph for text in texts for paragraph in text.split(b"\n\n")]


def model_seeds():
    return [case.path.read_bytes() for case in cases_of("node")]


def tensor_seeds():
    files = [path.read_bytes() for case in cases_of("node")[::5] for path in case.path.parent.glob("*/*.pb")]
    arrays = [sample_of(dtype) for dtype in ELEMENT_TYPES.values() if not dtype.hasobject]
    for array in [*arrays, np.array(["é", "ab"]), np.array([b"ab"]), np.ones((2, 3), ">f4", order="F")]:
        np.save(stream := io.BytesIO(), array)
        files.append(stream.getvalue())
    return [bytes([32 * (number % 5)]) + data for number, data in enumerate(files)]


SEEDS = {"rules": rule_seeds, "models": model_seeds, "tensors": tensor_seeds}


def fuzz(name, seconds):
    """Whether it found nothing. The corpus, and any input that fails, stay in the build folder."""
    if not os.environ.get("ONNXRULE_NO_BUILD"):
        subprocess.run(["ninja", "-C", BUILD, f"fuzz-{name}"], check=True)
    corpus = FOLDER / f"{name}-work/corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, data in enumerate(SEEDS[name]()):
        if len(data) <= MAX_BYTES:
            (corpus / f"seed-{number}").write_bytes(data)
    command = [FOLDER / name, corpus, f"-max_len={MAX_BYTES}", "-timeout=10", "-print_final_stats=1"]
    # LLVM's and protobuf's libraries are not instrumented, so they do not keep up the marks that their headers set.
    sanitizer = "allow_user_poisoning=0:detect_container_overflow=0"
    if name == "models":
        # The importer keeps what it reads until the process ends, so each process gets a part of the inputs.
        command += ["-runs=100000", "-malloc_limit_mb=300", "-rss_limit_mb=8000"]
        sanitizer += ":detect_leaks=0"
    runs, end = 0, time.monotonic() + seconds
    while (left := round(end - time.monotonic())) > 0:
        environment = os.environ | {"ASAN_OPTIONS": sanitizer}
        done = subprocess.run(
            [*command, f"-max_total_time={left}"], cwd=corpus.parent, env=environment, stderr=subprocess.PIPE
        )
        log = done.stderr.decode(errors="replace")
        if done.returncode:
            print(log[-6000:], f"{name}: the input that failed is in {corpus.parent}", sep="\n")
            return False
        runs += int(re.search(r"number_of_executed_units: (\d+)", log)[1])
    print(f"{name}: {runs} inputs in {seconds} s, and no fault")
    return True


def main(arguments):
    parser = argparse.ArgumentParser("./dev fuzz parsers", description=__doc__)
    parser.add_argument("--only", choices=SEEDS)
    parser.add_argument("--seconds", type=int, default=1200, help="for each")
    options = parser.parse_args(arguments)
    verdicts = [fuzz(name, options.seconds) for name in SEEDS if options.only in (None, name)]
    return not all(verdicts)
