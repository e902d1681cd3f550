"""The rule database, as `onnxgen dump` gives it."""

import json
import math
import re
import subprocess
from functools import cache

import onnx

from support.paths import ROOT

# The operators that the importer handles itself.
BUILT_IN = {("", "Constant")}


@cache
def database():
    return json.loads(subprocess.run(["onnxgen", "dump", ROOT / "rules"], check=True, stdout=subprocess.PIPE).stdout)


@cache
def operators():
    """The versions of each operator that models can use, oldest first, by (domain, name)."""
    return {(op["domain"], op["name"]): op["versions"] for op in database()["operators"] if not op["internal"]}


def ruled_operators():
    return operators().keys() | BUILT_IN


def version_at(key, opset):
    covering = (one for one in operators()[key] if one["since"] <= opset < (one["until"] or math.inf))
    return next(covering, None)


@cache
def newest_opsets():
    """By domain, the newest opset that the onnx package or a rule knows."""
    newest = {domain: last for domain, (_, last) in onnx.defs.C.schema_version_map().items()}
    for (domain, _), versions in operators().items():
        newest[domain] = max(newest.get(domain, 1), versions[-1]["since"])
    return newest


def rule_type_name(onnx_name):
    """ONNX's name of an element type, such as "float16", as rules write it."""
    name = {"float": "f32", "double": "f64", "bfloat16": "bf16"}.get(onnx_name, onnx_name)
    return re.sub("^(float|uint|int)", lambda match: match[0][0], name)


TYPE_CODES = {rule_type_name(name.lower()): code for name, code in onnx.TensorProto.DataType.items()}
