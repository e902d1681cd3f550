"""Whatever `onnxgen check` accepts also builds: changes a token of a real rule file, and compiles what is generated."""

import argparse
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.paths import ROOT

TOKEN = re.compile(r'#.*|"[^"\n]*"|\w+|[-+*/<>=!?.]+|\S')
COMPILER = ["c++", "-std=c++23", "-w", f"-I{ROOT}"]
MLIR_HEADERS = "/usr/lib/llvm-22/include"
ALL_CONSTRUCTS = ROOT / "test/dsl/pass/language.onnxrule"


def kind_of(token):
    return "text" if token[0] == '"' else "number" if token[0].isdigit() else "name" if token[0].isalpha() else "sign"


def mutate(text, chance):
    """Drops, doubles or replaces a token. Most replacements are by one of the same kind nearby, so that many parse."""
    tokens = [token for token in TOKEN.finditer(text) if not token[0].startswith("#")]
    position = chance.randrange(len(tokens))
    token = tokens[position]
    nearby = {other[0] for other in tokens[max(0, position - 100) : position + 100]} - {token[0]}
    alike = sorted(other for other in nearby if kind_of(other) == kind_of(token[0])) or [""]
    change = chance.choice(["", f"{token[0]} {token[0]}", chance.choice(tokens)[0], *chance.choices(alike, k=7)])
    return text[: token.start()] + change + text[token.end() :]


def outcome_of(seed, folder):
    """Whether the mutation is "refused", or is accepted and "built". Anything else is a report of a failure."""
    chance = random.Random(seed)
    original = ALL_CONSTRUCTS if seed % 5 == 0 else chance.choice(sorted((ROOT / "rules").rglob("*.onnxrule")))
    work = folder / str(seed)
    shutil.copytree(ROOT / "rules", work / "rules")
    name = original.name if original == ALL_CONSTRUCTS else str(original.relative_to(ROOT))
    (work / name).write_text(mutate(original.read_text(), chance))
    stem = "out/" + re.sub(r"\W", "_", name.removesuffix(".onnxrule"))
    steps = [
        ["onnxgen", "check", name],
        ["onnxgen", "emit", "out", name],
        [*COMPILER, "-include", folder / "Rule.h", "-fsyntax-only", f"{stem}.cpp"],
        ["mlir-tblgen", "-gen-op-defs", f"-I{MLIR_HEADERS}", f"-I{ROOT}", f"{stem}.td", "-o", "ops.inc"],
        ["onnxgen", "fmt", name],
    ]
    try:
        for step in steps:
            done = subprocess.run(step, cwd=work, capture_output=True, text=True, errors="replace")
            if step is steps[0] and done.returncode == 1:
                return "refused"
            if done.returncode:
                return f"mutation {seed} of {name}: {step[0]} ended with {done.returncode}\n{done.stderr[:2000]}"
        return "built"
    finally:
        shutil.rmtree(work)


def try_mutations(seeds, jobs=1):
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(jobs) as pool:
        folder = Path(name)
        (folder / "Rule.h").write_text('#include "gen/stage/Rule.h"\n')
        subprocess.run([*COMPILER, "-xc++-header", folder / "Rule.h"], check=True)
        return Counter(pool.map(lambda seed: outcome_of(seed, folder), seeds))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    outcomes = try_mutations(range(arguments.count), arguments.jobs)
    refused, built = outcomes.pop("refused", 0), outcomes.pop("built", 0)
    print(*outcomes, f"{refused} refused, {built} accepted and built, {len(outcomes)} failed", sep="\n")
    sys.exit(bool(outcomes))
