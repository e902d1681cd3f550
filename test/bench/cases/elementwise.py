"""Arithmetic, activations, logic, conversions and generators."""

import numpy as np
from onnx import TensorProto

from bench.cases.size import weights
from support.differential import const, normal, op, uniform
from support.expressions import call

ANY_REAL = """Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish IsInf IsNaN LeakyRelu
Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Swish Tan Tanh ThresholdedRelu"""
DOMAINS = {"Acos": (-1, 1), "Asin": (-1, 1), "Atanh": (-0.99, 0.99), "Acosh": (1, 9), "Log": (0.1, 9), "Sqrt": (0, 9)}
BINARY = "Add Sub Mul Div Max Min Mean Sum Equal Less LessOrEqual Greater GreaterOrEqual"


def each(names, operands):
    return {name: lambda s, name=name: call(name, *operands(s)) for name in names.split()}


CASES = {
    **each(ANY_REAL, lambda s: [s.tokens()]),
    **{name: lambda s, name=name: call(name, s.between(*DOMAINS[name])) for name in DOMAINS},
    **each(BINARY, lambda s: [s.tokens(), s.tokens()]),
    **each("And Or Xor", lambda s: [s.mask(), s.mask()]),
    **each("BitwiseAnd BitwiseOr BitwiseXor", lambda s: [s.integers(dtype=np.int32), s.integers(dtype=np.int32)]),
    "Add per channel": lambda s: op.Add(s.image(), weights(s.channels, 1, 1)),
    "Add f16": lambda s: op.Add(s.tokens(np.float16), s.tokens(np.float16)),
    "Div i64": lambda s: op.Div(s.integers(), s.integers(1)),
    "Mod i64": lambda s: op.Mod(s.integers(-100), s.integers(1)),
    "Mod f32": lambda s: op.Mod(s.tokens(), s.between(0.1, 1), fmod=1),
    "Pow": lambda s: op.Pow(s.between(0.1, 9), s.tokens()),
    "Pow square": lambda s: op.Pow(s.tokens(), 2.0),
    "Tanh f64": lambda s: op.Tanh(s.tokens(np.float64)),
    "Gelu tanh": lambda s: op.Gelu(s.tokens(), approximate="tanh"),
    "PRelu": lambda s: op.PRelu(s.image(), weights(s.channels, 1, 1)),
    "Clip": lambda s: op.Clip(s.tokens(), 0.0, 6.0),
    "Not": lambda s: op.Not(s.mask()),
    "BitwiseNot": lambda s: op.BitwiseNot(s.integers(dtype=np.int32)),
    "BitShift": lambda s: op.BitShift(s.integers(dtype=np.uint32), s.integers(0, 8, np.uint32), direction="LEFT"),
    "Where": lambda s: op.Where(s.mask(), s.tokens(), s.tokens()),
    "Cast to f16": lambda s: op.Cast(s.tokens(), to=TensorProto.FLOAT16),
    "Cast from i64": lambda s: op.Cast(s.integers(), to=TensorProto.FLOAT),
    "Cast through f8": lambda s: op.Cast(op.Cast(s.tokens(), to=TensorProto.FLOAT8E4M3FN), to=TensorProto.FLOAT),
    "CastLike": lambda s: op.CastLike(s.between(-99, 99), const(np.int32(0))),
    "BitCast": lambda s: op.BitCast(s.tokens(), to=TensorProto.INT32),
    "QuantizeLinear": lambda s: op.QuantizeLinear(s.tokens(), 2**-5, const(np.uint8(128))),
    "DequantizeLinear": lambda s: op.DequantizeLinear(s.integers(dtype=np.uint8), 0.03, const(np.uint8(50))),
    "DequantizeLinear blocks": lambda s: op.DequantizeLinear(
        s.integers(dtype=np.int8), normal(s.rows, s.width // 32), block_size=32
    ),
    "DynamicQuantizeLinear": lambda s: op.DynamicQuantizeLinear(s.tokens(), outputs=3),
    "Dropout": lambda s: op.Dropout(s.tokens()),
    "ConstantOfShape": lambda s: op.ConstantOfShape(np.array([s.rows, s.width])),
    "EyeLike": lambda s: op.EyeLike(s.tokens()),
    "Range": lambda s: op.Range(0, np.int64(s(128, 100_000)), 1),
    "Bernoulli": lambda s: op.Bernoulli(s.between(0, 1)),
    "Multinomial": lambda s: op.Multinomial(uniform(-3, 3, s(1, 8), s(100, 32000)), sample_size=s(1, 16)),
    "RandomNormal": lambda s: op.RandomNormal(shape=[s.rows, s.width]),
    "RandomUniform": lambda s: op.RandomUniform(shape=[s.rows, s.width]),
    **each("RandomNormalLike RandomUniformLike", lambda s: [s.tokens()]),
}
