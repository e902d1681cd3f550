"""Calls one model from eight threads while another is loaded and unloaded, plainly and under ThreadSanitizer."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx

from support.command import execute
from support.differential import build, const, normal, op
from support.expressions import Leaf
from support.layers import linear
from support.paths import ROOT

COMPILER = ["c++", "-std=c++23", "-O1", "-g", f"-I{ROOT}"]


def write_model(path):
    """It uses the arena, slots, a sequence on the run's heap, and an index that can be out of range."""
    hidden = op.Softmax(linear(op.Relu(linear(Leaf(normal(1, 64)), 64, 128)), 128, 64))
    scale = op.Gather(const(normal(3, 64)), np.array(1))
    joined = op.ConcatFromSequence(op.SplitToSequence(op.Mul(hidden, scale), 16, axis=1), axis=1)
    model = build([joined], 21, 5).model
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.save(model, path)


def link_sanitized(folder):
    """Links the model's object with an instrumented runtime, whose symbols take the place of its own."""
    execute("onnx-compile", "model.onnx", "-o", "model.o", cwd=folder)
    execute("llvm-objcopy", "--wildcard", "--globalize-symbol=onnxrule_*", "model.o", cwd=folder)
    execute("llvm-objcopy", "--wildcard", "--weaken-symbol=onnxrule_*", "model.o", cwd=folder)
    flags = ["-fsanitize=thread", "-shared", "-fPIC", "-fvisibility=hidden", "-fno-gnu-unique"]
    execute(*COMPILER, *flags, *ROOT.glob("runtime/core/*.cpp"), "model.o", "-o", "first.so", cwd=folder, timeout=600)


def stress(folder, calls, *, is_sanitized):
    write_model(folder / "model.onnx")
    if is_sanitized:
        link_sanitized(folder)
    else:
        execute("onnx-compile", "model.onnx", "-o", "first.so", cwd=folder)
    (folder / "second.so").write_bytes((folder / "first.so").read_bytes())
    flags = ["-fsanitize=thread"] * is_sanitized
    execute(*COMPILER, *flags, Path(__file__).with_suffix(".cpp"), "-o", "threads", cwd=folder)
    environment = os.environ | {"TSAN_OPTIONS": "halt_on_error=1"}
    return subprocess.run(["./threads", str(calls)], cwd=folder, env=environment).returncode


def main(arguments):
    parser = argparse.ArgumentParser("./dev fuzz threads", description=__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000, help="a tenth as many under ThreadSanitizer")
    calls = parser.parse_args(arguments).calls
    with tempfile.TemporaryDirectory() as folder:
        return stress(Path(folder), calls, is_sanitized=False) or stress(Path(folder), calls // 10, is_sanitized=True)
