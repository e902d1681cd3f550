"""Runs onnx-compile, in a process of its own so that LLVM never enters the user's."""

import os
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path

from onnxrule.errors import CompileError, InternalError

StrPath = str | os.PathLike[str]

_COMPILER = Path(__file__).with_name("bin") / "onnx-compile"


def compile_model(
    model: StrPath,
    library: StrPath,
    *,
    target: str = "cpu",
    optimize: bool = True,
    cpu: str | None = None,
    arch: str | None = None,
    dims: Mapping[str, int] | None = None,
    precision: str | None = None,
) -> None:
    """Writes `library`, and its C header beside it. The options are onnx-compile's; `optimize=False` is -O0."""
    command = [os.fspath(_COMPILER), os.path.abspath(model), "-o", os.path.abspath(library), f"--target={target}"]
    command += [f"--dim={name}={size}" for name, size in (dims or {}).items()]
    if cpu is not None:
        command.append(f"--cpu={cpu}")
    if precision is not None:
        command.append(f"--precision={precision}")
    if arch is not None:
        command.append(f"--arch={arch}")
    if not optimize:
        command.append("-O0")
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    message = result.stderr.strip()
    if result.returncode < 0:
        raise InternalError(f"onnx-compile crashed ({signal.strsignal(-result.returncode)}): {message}")
    if result.returncode > 0:
        raise (CompileError if result.returncode == 1 else InternalError)(message.removeprefix("onnx-compile: "))
