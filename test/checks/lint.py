"""Checks the formatting and style of hand-written code: of the files given, or else of all."""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import onnx

from support.command import parse_model
from support.paths import BUILD, CACHE, ROOT


def output_of(*command):
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def source_files():
    names = output_of("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    return [ROOT / name for name in names if (ROOT / name).is_file()]


def succeeds(*command):
    return subprocess.run(command, cwd=ROOT).returncode == 0


@cache
def digest(path):
    return hashlib.sha256(path.read_bytes()).digest()


def tidy_key(entry, version):
    """Names everything that decides clang-tidy's verdict on a file, or is None if the file has not been built."""
    words = shlex.split(entry["command"])
    heading, *lines = output_of("ninja", "-C", BUILD, "-t", "deps", words[words.index("-o") + 1]).split("\n")
    if "(VALID)" not in heading:
        return None
    included = {Path(os.path.normpath(BUILD / line.strip())) for line in lines if line}
    key = hashlib.sha256((version + entry["command"].replace(str(ROOT), "")).encode())
    for path in sorted(included | {ROOT / ".clang-tidy"}):
        if path.is_relative_to(ROOT) and not path.name.startswith("cmake_pch"):
            key.update(digest(path))
    return key.hexdigest()


def client_arguments(file, folder):
    """For a file that the build leaves to the tests, which may include the headers of compiled models."""
    onnx.save(parse_model("g (float[n] x) => (float[n] y) { y = Neg(x) }"), folder / "model.onnx")
    for name in re.findall(r'#include "(\w+)\.h"', file.read_text()):
        output_of("onnx-compile", "-q", folder / "model.onnx", "-o", folder / f"{name}.so")
    standard = "gnu23" if file.suffix == ".c" else "c++23"
    return ["--checks=-readability-identifier-naming", "--", f"-std={standard}", f"-I{ROOT}", f"-isystem{folder}"]


def tidy(files):
    """Runs clang-tidy on those of `files` that have changed since they last passed."""
    entries = {Path(entry["file"]): entry for entry in json.loads((BUILD / "compile_commands.json").read_text())}
    version = output_of("clang-tidy-22", "--version")
    # Clang must read GCC's own library headers.
    gcc = Path(output_of("c++", "-print-libgcc-file-name")).parent
    command = ["clang-tidy-22", "--quiet", f"--extra-arg=--gcc-install-dir={gcc}"]
    passed = CACHE / "tidy"
    passed.mkdir(parents=True, exist_ok=True)

    def check(file):
        key = tidy_key(entries[file], version) if file in entries else None
        if key and (passed / key).exists():
            return True
        with tempfile.TemporaryDirectory() as folder:
            arguments = ["-p", BUILD] if file in entries else client_arguments(file, Path(folder))
            result = subprocess.run([*command, file, *arguments], capture_output=True, text=True)
        if result.returncode:
            print(result.stdout or result.stderr, flush=True)
        elif key:
            (passed / key).touch()
        return result.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(check, files)))


def lint(files):
    """Whether each check passed, by name."""
    cpp = [file for file in files if file.suffix in (".c", ".cpp", ".h")]
    python = [file for file in files if file.suffix in (".py", ".pyi")]
    results = {}
    if cpp:
        results["clang-format"] = succeeds("clang-format-22", "--dry-run", "--Werror", *cpp)
        results["clang-tidy"] = tidy([file for file in cpp if file.suffix != ".h"])
    if python:
        results["ruff format"] = succeeds("ruff", "format", "--quiet", "--diff", *python)
        results["ruff check"] = succeeds("ruff", "check", "--quiet", *python)
        results["mypy"] = succeeds("mypy", "--no-error-summary")
    if rules := [file for file in files if file.suffix == ".onnxrule" and not file.is_relative_to(ROOT / "test/dsl")]:
        results["onnxgen fmt"] = succeeds("onnxgen", "fmt", "--check", *rules)
        results["onnxgen check"] = succeeds("onnxgen", "check", "--strict", *rules)
    return results


if __name__ == "__main__":
    verdicts = lint([Path(name).resolve() for name in sys.argv[1:]] or source_files())
    for check_name, verdict in verdicts.items():
        print(f"{check_name}: {'passed' if verdict else 'FAILED'}")
    sys.exit(not all(verdicts.values()))
