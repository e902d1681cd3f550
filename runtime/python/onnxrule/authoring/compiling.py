"""Compiles and runs models with the rules under test."""

import io
import re
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from onnxrule.authoring.graphs import Builder, Leaf, Node, Result, with_constant_inputs, with_unknown_dims
from onnxrule.compiler import run_compiler
from onnxrule.errors import InternalError, LoadError
from onnxrule.session import InferenceSession

# How a model gets its operands, and how a report says so.
MODES = {
    "constant": "constants",
    "static": "inputs",
    "unknown": "inputs of unknown dims",
    "O0": "inputs at -O0",
}


def in_mode(built: Builder, mode: str) -> tuple[onnx.ModelProto, dict[str, Any]]:
    if mode == "constant":
        return with_constant_inputs(built.model, built.feed)
    return with_unknown_dims(built.model, built.resizable) if mode == "unknown" else built.model, built.feed


def check_shapes(session: InferenceSession, outputs: list[Any]) -> None:
    """What was inferred when the model was compiled must be what the run gave."""
    for port, value in zip(session.get_outputs(), outputs):
        if isinstance(value, np.ndarray) and port.shape:
            fits = (not isinstance(dim, int) or dim == size for dim, size in zip(port.shape, value.shape))
            if len(port.shape) != value.ndim or not all(fits):
                raise InternalError(f"a result's shape was inferred as {port.shape}, but is {list(value.shape)}")


@dataclass
class Target:
    name: str
    rules: Sequence[str]
    # Why models can only be compiled for it, if that is so.
    obstacle: str = ""
    # The rewrites that have fired in some model.
    fired: set[str] = field(default_factory=set)

    def options(self) -> list[str]:
        return [f"--target={self.name}", *(f"--rules={path}" for path in self.rules)]

    def look_for_device(self) -> None:
        """Also builds the plug-in, before several compiles would each do that."""
        doubled = Node("Add", "", [Leaf(np.ones(64, np.float32))] * 2, {}, 1)
        try:
            self.run(Builder([Result(doubled, 0)], {"": 21}), "static")
        except LoadError as error:
            self.obstacle = str(error)

    def run(self, built: Builder, mode: str, *options: str) -> list[Any] | None:
        """The model's outputs, or None without a device."""
        model, feed = in_mode(built, mode)
        with tempfile.TemporaryDirectory(prefix="onnxrule-") as folder:
            source, library = Path(folder, "model.onnx"), Path(folder, "model.so")
            source.write_bytes(model.SerializeToString())
            level = ["-O0"] if mode == "O0" else []
            log = io.StringIO()
            run_compiler(source, library, ["--log-rewrites", *self.options(), *level, *options], log)
            for line in log.getvalue().splitlines():
                if fired := re.fullmatch(r".*?:\d+: (\w+) fired at node .*", line):
                    self.fired.add(fired[1])
                else:  # a rule's `print`
                    print(line, file=sys.stderr)
            if self.obstacle:
                return None
            session = InferenceSession(library, threads=1)
            outputs: list[Any] = session.run(None, feed)
        check_shapes(session, outputs)
        return outputs
