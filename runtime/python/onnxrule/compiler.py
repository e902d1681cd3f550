"""Runs onnx-compile, in a process of its own so that LLVM never enters the user's."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TextIO, TypedDict, Unpack

from onnxrule.errors import CompileError, InternalError

StrPath = str | os.PathLike[str]

COMPILER = Path(__file__).with_name("bin") / "onnx-compile"


class CompileOptions(TypedDict, total=False):
    """The options of onnx-compile. None leaves one at its default."""

    target: str | None
    optimize: bool | None
    """False is -O0."""
    cpu: str | None
    arch: str | None
    dims: Mapping[str, int] | None
    precision: str | None
    overridable: Iterable[str] | None
    growing_cache: bool | None
    rules: StrPath | Sequence[StrPath] | None
    """Files or folders of rules."""


def arguments_for(options: CompileOptions) -> list[str]:
    if unknown := options.keys() - CompileOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    texts = {name: options.get(name) for name in ("target", "cpu", "arch", "precision")}
    arguments = [f"--{name}={text}" for name, text in texts.items() if text is not None]
    arguments += sorted(f"--dim={name}={size}" for name, size in (options.get("dims") or {}).items())
    names = options.get("overridable") or ()
    arguments += sorted(f"--overridable={name}" for name in ([names] if isinstance(names, str) else names))
    rules = options.get("rules") or ()
    arguments += [
        f"--rules={Path(path).absolute()}" for path in ([rules] if isinstance(rules, str | os.PathLike) else rules)
    ]
    if options.get("growing_cache"):
        arguments.append("--growing-cache")
    if options.get("optimize") not in (None, True):
        arguments.append("-O0")
    return arguments


def run_compiler(model: StrPath, library: StrPath, arguments: Sequence[str], log: TextIO | None = None) -> None:
    """What rules print goes to `log`, or else to standard error."""
    command = [COMPILER, Path(model).absolute(), "-o", Path(library).absolute(), "--quiet"]
    result = subprocess.run(
        [*map(str, command), *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    message = result.stderr.strip()
    if result.returncode < 0:
        raise InternalError(f"onnx-compile crashed ({signal.strsignal(-result.returncode)}): {message}")
    if result.returncode > 0:
        raise (CompileError if result.returncode == 1 else InternalError)(message.removeprefix("onnx-compile: "))
    if message:
        print(message, file=log or sys.stderr)


def compile_model(model: StrPath, library: StrPath, **options: Unpack[CompileOptions]) -> None:
    """Writes `library`, and its C header beside it."""
    run_compiler(model, library, arguments_for(options))
