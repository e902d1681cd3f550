"""The types of a model's inputs and outputs."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from onnxrule.errors import InvalidArgument

# By ONNX's number: the name in ONNX's type strings, and the type in NumPy.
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
    16: ("bfloat16", ml_dtypes.bfloat16),
    17: ("float8e4m3fn", ml_dtypes.float8_e4m3fn),
    18: ("float8e4m3fnuz", ml_dtypes.float8_e4m3fnuz),
    19: ("float8e5m2", ml_dtypes.float8_e5m2),
    20: ("float8e5m2fnuz", ml_dtypes.float8_e5m2fnuz),
    21: ("uint4", ml_dtypes.uint4),
    22: ("int4", ml_dtypes.int4),
    23: ("float4e2m1", ml_dtypes.float4_e2m1fn),
    24: ("float8e8m0", ml_dtypes.float8_e8m0fnu),
    25: ("uint2", ml_dtypes.uint2),
    26: ("int2", ml_dtypes.int2),
    27: ("float6e2m3", ml_dtypes.float6_e2m3fn),
    28: ("float6e3m2", ml_dtypes.float6_e3m2fn),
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
    dtype: np.dtype[Any] = np.dtype(_ELEMENTS[element][1])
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
