"""Small graphs, in ONNX's text syntax, for the tests of the Python package and onnx-run."""

import numpy as np
from onnx import TensorProto, helper

ARITHMETIC = """arithmetic (float[batch, 3] a, float[3] b) => (float[batch, 3] sum, float[batch, 3] product) {
  [adder] sum = Add(a, b)
  [multiplier] product = Mul(a, b)
}"""
A = np.array([[1, 2, 3], [4, 5, 6]], np.float32)
B = np.array([10, 20, 30], np.float32)
FEED = {"a": A, "b": B}

LOOKUP = "lookup (float[3] table, int64[n] at) => (float[n] found) { found = Gather(table, at) }"

ELEMENT_TYPES = {
    name.lower(): helper.tensor_dtype_to_np_dtype(code)
    for name, code in TensorProto.DataType.items()
    if name not in ("UNDEFINED", "COMPLEX64", "COMPLEX128")
}


def passthrough(*types):
    """Gives each input x0, x1, ... back as y0, y1, ..."""
    inputs, outputs = (", ".join(f"{text} {prefix}{k}" for k, text in enumerate(types)) for prefix in "xy")
    nodes = "\n".join(f"y{k} = Identity(x{k})" for k in range(len(types)))
    return f"passthrough ({inputs}) => ({outputs}) {{ {nodes} }}"


EVERY_TYPE = passthrough(*(f"{name}[n]" for name in ELEMENT_TYPES))


def sample_of(dtype):
    if dtype == np.dtype(object):
        return np.array(["", "naïve 😀", "a b"], object)
    negative = dtype.name.startswith("int")
    return np.array([1, -2, 1] if negative else [1, 2, 1]).astype(dtype)
