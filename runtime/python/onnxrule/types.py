"""The types of a model's inputs and outputs."""

import importlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxrule.errors import InvalidArgument

# By ONNX's number: the name in ONNX's type strings, and the type in NumPy or its name in ml_dtypes.
_ELEMENTS: dict[int, tuple[str, Any]] = {
    1: ("float", np.float32),
    2: ("uint8", np.uint8),
    3: ("int8", np.int8),
    4: ("uint16", np.uint16),
    5: ("int16", np.int16),
    6: ("int32", np.int32),
    7: ("int64", np.int64),
    8: ("string", object),
    9: ("bool", np.bool_),
    10: ("float16", np.float16),
    11: ("double", np.float64),
    12: ("uint32", np.uint32),
    13: ("uint64", np.uint64),
    16: ("bfloat16", "bfloat16"),
    17: ("float8e4m3fn", "float8_e4m3fn"),
    18: ("float8e4m3fnuz", "float8_e4m3fnuz"),
    19: ("float8e5m2", "float8_e5m2"),
    20: ("float8e5m2fnuz", "float8_e5m2fnuz"),
    21: ("uint4", "uint4"),
    22: ("int4", "int4"),
    23: ("float4e2m1", "float4_e2m1fn"),
    24: ("float8e8m0", "float8_e8m0fnu"),
    25: ("uint2", "uint2"),
    26: ("int2", "int2"),
    27: ("float6e2m3", "float6_e2m3fn"),
    28: ("float6e3m2", "float6_e3m2fn"),
}
# In the order of onnxrule_kind.
_KINDS = ("tensor", "seq", "optional", "map")

Shape = list[int | str | None]


@dataclass(frozen=True)
class NodeArg:
    """An input or output. Its type is written as "tensor(float)", and a dim that varies is its name or None."""

    name: str
    type: str
    shape: Shape


def dtype_of(element: int) -> np.dtype[Any]:
    scalar = _ELEMENTS[element][1]
    if isinstance(scalar, str):  # Importing this takes far longer than loading a model, so it waits until it is needed.
        scalar = getattr(importlib.import_module("ml_dtypes"), scalar)
    dtype: np.dtype[Any] = np.dtype(scalar)
    return dtype


def element_of(dtype: np.dtype[Any]) -> int:
    for element in _ELEMENTS:
        if dtype_of(element) == (object if dtype.kind in "SU" else dtype):
            return element
    raise InvalidArgument(f"a model cannot take elements of {dtype}")


def tensor_type(element: int) -> str:
    return f"tensor({_ELEMENTS[element][0]})"


def describe_port(name: str, nesting: list[int], element: int, key: int, shape: Shape) -> NodeArg:
    kinds = [_KINDS[kind] for kind in nesting]
    text = tensor_type(element)
    if kinds.pop() == "map":
        text, shape = f"map({_ELEMENTS[key][0]},{text})", []
    for kind in reversed(kinds):
        text = f"{kind}({text})"
    return NodeArg(name, text, [] if "seq" in kinds else shape)
