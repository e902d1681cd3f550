"""The cases of `./dev bench ops`.

Each family has a table from a name, whose first word is the operator, to a function that takes a `Size` and gives the
results to compute, written as support/expressions.py describes.
"""

from bench.cases import containers, elementwise, microsoft, ml, movement, networks, reductions, signal_text
from bench.cases.size import LARGE, SMALL
from support.differential import build, rng

__all__ = ["CASES", "LARGE", "SMALL", "build_case", "operator_of"]

FAMILIES = (elementwise, reductions, movement, networks, signal_text, containers, ml, microsoft)
CASES = {name: case for family in FAMILIES for name, case in family.CASES.items()}

# The opsets of the operators that opset 21, or 5 of ai.onnx.ml, does not have.
OPSETS = {
    **{"Upsample": 9, "Scatter": 10, "Attention": 23, "RMSNormalization": 23, "RotaryEmbedding": 23},
    **{
        "Swish": 24,
        "TensorScatter": 24,
        "BitCast": 26,
        "CumProd": 26,
        "CausalConvWithState": 27,
        "LinearAttention": 27,
    },
}
ML_OPSETS = {"TreeEnsembleClassifier": 3, "TreeEnsembleRegressor": 3}
SEEDED = type(rng.bit_generator)(0).state


def operator_of(name):
    return name.split()[0]


def build_case(name, size):
    rng.bit_generator.state = SEEDED
    return build([CASES[name](size)], OPSETS.get(operator_of(name), 21), ML_OPSETS.get(operator_of(name), 5))
