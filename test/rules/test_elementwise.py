"""Arithmetic, logic and activations."""

import numpy as np
import pytest

from support.differential import check, check_fails, integers, normal, op, uniform


def test_broadcasting():
    pairs = [((2, 1, 3), (4, 1)), ((), (5,)), ((0, 3), (1, 3)), ((1,), (19,))]
    names = ["Sub", "Div", "Max", "Less"]
    check([getattr(op, name)(normal(*a), normal(*b)) for a, b in pairs for name in names])
    check_fails(op.Add(normal(2, 3), normal(2)), match="broadcast")


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint32, np.int64, np.uint64])
def test_integers(dtype):
    a, b = integers(-120, 120, 37, dtype=dtype), integers(-60, 60, 37, dtype=dtype) * dtype(2) + dtype(3)
    names = ["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Greater", "LessOrEqual", "BitwiseXor"]
    check([getattr(op, name)(a, b) for name in names], op.Abs(a), op.Sign(a), op.BitwiseNot(a), op.Clip(a, b[0], b[1]))


def test_integer_edges():
    lowest = np.iinfo(np.int32).min
    a, b = np.array([7, lowest, -7], np.int32), np.array([0, -1, 2], np.int32)
    expected = [[0, lowest, -3], [0, 0, 1], [0, 0, -1], [1, 0, 49], [7, 0, -28], [7, -1, -2]]
    shifts = [op.BitShift(a, b, direction=direction) for direction in ("LEFT", "RIGHT")]
    results = [op.Div(a, b), op.Mod(a, b), op.Mod(a, b, fmod=1), op.Pow(a, b), *shifts]
    check(results, opset=28, expected=list(np.array(expected, np.int32)))


def test_shrink_keeps_the_largest_integer():
    x = np.uint64([0, 5, 2**64 - 1])
    check(op.Shrink(x, lambd=1.5), expected=[x])


def test_pow_of_mixed_types():
    whole, real = integers(1, 9, 20), uniform(0, 4, 20)
    check(op.Pow(whole, real), op.Pow(real, whole), op.Pow(whole * whole, 0.5), op.Pow(whole, whole.astype(np.float32)))


def test_float_remainders():
    a = np.array([5.5, -5.5, 1e30, -0.0, np.inf, 3.0], np.float32)[:, None]
    b = np.array([2.0, -2.0, 0.3, 0.0, np.inf, -np.inf], np.float32)
    with np.errstate(invalid="ignore"):
        check(op.Mod(a, b), op.Mod(a, b, fmod=1), opset=28, expected=[np.mod(a, b), np.fmod(a, b)])


def test_float_remainders_are_exact():
    a, b = integers(0, 0x7F800000, 2, 20_000, dtype=np.uint32).view(np.float32)
    check(op.Mod(-a, b, fmod=1), expected=[np.fmod(-a, b)], rtol=0, atol=0, modes=["static"])


def test_old_broadcasting():
    a, middle, last = normal(2, 3, 4), normal(3), normal(3, 4)
    results = [
        op.Add(a, middle, broadcast=1, axis=1),
        op.Less(a, last, broadcast=1),
        op.Mul(a, a, consumed_inputs=[0]),
        op.PRelu(a, middle),
        op.Clip(a, min=0.0),
    ]
    column = middle[:, None]
    check(results, opset=1, expected=[a + column, a < last, a * a, np.where(a < 0, a * column, a), np.maximum(a, 0)])
    check_fails(op.Add(a, last), opset=6, match="broadcast is not set")


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float16, 4e-3)])
def test_activations(dtype, tolerance):
    x = uniform(-8, 8, 67, dtype=dtype)
    plain = ["Relu", "Selu", "Sigmoid", "HardSwish", "Gelu", "Softplus", "Softsign", "Mish", "Round"]
    with_alpha = ["LeakyRelu", "ThresholdedRelu", "Elu", "HardSigmoid"]
    check(
        [getattr(op, name)(x) for name in plain],
        [getattr(op, name)(x, alpha=0.75) for name in with_alpha],
        op.Gelu(x, approximate="tanh"),
        op.Shrink(x, bias=1.0, lambd=2.0),
        op.Clip(x, dtype(2), dtype(1)),
        op.Mean(x, x[::-1].copy(), x[:1]),
        rtol=tolerance,
        atol=tolerance,
    )


def test_strings():
    a, b = np.array(["a", "", "é"], object), np.array([["a"], ["é"]], object)
    check(op.Equal(a, b), op.Where(np.array([True, False, True]), a, b))
