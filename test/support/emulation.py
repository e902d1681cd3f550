"""Runs compiled models from C, on CPUs that qemu emulates."""

import math
import platform

import numpy as np
from onnx import helper

from support.command import execute
from support.paths import ROOT


def build_runner(folder, architecture):
    runner = folder / f"run_raw_{architecture}"
    if not runner.exists():
        source = ROOT / "test/support/run_raw.c"
        execute(
            "clang-22",
            "-std=gnu23",
            f"--target={architecture}-linux-gnu",
            "-fuse-ld=lld",
            f"-I{ROOT}",
            source,
            "-o",
            runner,
        )
    return runner


def write_tensors(path, arrays):
    with path.open("wb") as stream:
        for array in arrays:
            stream.write(np.array([helper.np_dtype_to_tensor_dtype(array.dtype), array.ndim, *array.shape]).tobytes())
            stream.write(array.tobytes())


def read_tensors(path):
    arrays = []
    with path.open("rb") as stream:
        while header := stream.read(16):
            element, rank = np.frombuffer(header, np.int64).tolist()
            shape = np.frombuffer(stream.read(8 * rank), np.int64)
            dtype = helper.tensor_dtype_to_np_dtype(element)
            arrays.append(np.frombuffer(stream.read(math.prod(shape) * dtype.itemsize), dtype).reshape(shape))
    return arrays


def emulate(library, inputs, architecture, cpu):
    """Takes the inputs in the model's order. Gives the outputs, and the CPU whose code the library chose."""
    inputs_file, outputs_file = library.with_suffix(".inputs"), library.with_suffix(".outputs")
    write_tensors(inputs_file, inputs)
    root = [] if architecture == platform.machine() else ["-L", f"/usr/{architecture}-linux-gnu"]
    runner = build_runner(library.parent, architecture)
    done = execute(f"qemu-{architecture}", *root, "-cpu", cpu, runner, library, inputs_file, outputs_file, timeout=600)
    return read_tensors(outputs_file), done.stdout.strip()
