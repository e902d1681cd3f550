"""The rule database, as `onnxgen dump` gives it."""

import json
import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from onnxrule.compiler import StrPath
from onnxrule.errors import CompileError

Json = Any

PROGRAMS = Path(__file__).parent.with_name("bin")
# The opset of the calls that rules make: it has the newest version of each operator, and the internal ones.
OPSET_OF_RULES = 2**30 - 1


def rule_type_name(onnx_name: str) -> str:
    """ONNX's name of an element type, such as "float16", as rules write it."""
    name = {"float": "f32", "double": "f64", "bfloat16": "bf16"}.get(onnx_name, onnx_name)
    return re.sub("^(float|uint|int)", lambda match: match[0][0], name)


TYPE_CODES = {rule_type_name(name.lower()): code for name, code in onnx.TensorProto.DataType.items()}


def dtype_of(name: str) -> np.dtype[Any]:
    return onnx.helper.tensor_dtype_to_np_dtype(TYPE_CODES[name])


def port_at(ports: list[Json], position: int) -> Json:
    """A variadic port takes all the rest."""
    return ports[min(position, len(ports) - 1)]


def required_results(version: Json) -> int:
    return max(1, sum(not result["optional"] for result in version["results"]))


class Database:
    """Every operator, and the examples and rewrites of the files named."""

    def __init__(self, paths: Iterable[StrPath]) -> None:
        self.paths = [os.fspath(path) for path in paths]
        dump = subprocess.run([PROGRAMS / "onnxgen", "dump", *self.paths], stdout=subprocess.PIPE)
        if dump.returncode:
            raise CompileError("the rules cannot be read")
        contents = json.loads(dump.stdout)
        self.operators: dict[tuple[str, str], Json] = {(op["domain"], op["name"]): op for op in contents["operators"]}
        self.examples: list[Json] = contents["examples"]
        self.rewrites: list[Json] = contents["rewrites"]
        # By domain, the newest opset that the onnx package or a rule knows.
        self.opsets: dict[str, int] = {domain: last for domain, (_, last) in onnx.defs.C.schema_version_map().items()}
        for (domain, _), op in self.operators.items():
            self.opsets[domain] = max(self.opsets.get(domain, 1), op["versions"][-1]["since"])

    def version_at(self, key: tuple[str, str], opset: int = OPSET_OF_RULES) -> Json:
        """The last version that starts no later, or None."""
        return next((one for one in reversed(self.operators[key]["versions"]) if one["since"] <= opset), None)
