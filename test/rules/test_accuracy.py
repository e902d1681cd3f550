"""Long sums, statistics of values far from 0, and sums of 16-bit floats."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from support.differential import check, const, normal, op

COUNT = 1 << 22
# Equal terms are the worst case, since each is rounded the same way. One after another they would sum 4% too high.
TENTHS = np.full(COUNT, 0.1, np.float32)


def test_long_sums():
    tall, wide = TENTHS.reshape(-1, 8), TENTHS.reshape(8, -1)
    results = [
        op.ReduceSum(TENTHS),
        op.ReduceMean(tall, [0]),
        op.ReduceMean(TENTHS.reshape(2048, 2, -1), [0, 2]),
        op.GlobalAveragePool(TENTHS.reshape(1, 1, 2048, -1)),
        op.MatMul(wide, tall),
        op.MatMul(TENTHS, TENTHS),
    ]
    totals = {(1,): 0.1 * COUNT, (1, 8): 0.1, (1, 2, 1): 0.1, (1,) * 4: 0.1, (8, 8): COUNT / 800, (): COUNT / 100}
    check(results, expected=[np.full(shape, total, np.float32) for shape, total in totals.items()], atol=0)


def test_long_running_sum():
    expected = [TENTHS.cumsum(dtype=np.float64).astype(np.float32)]
    check(op.CumSum(TENTHS, 0), expected=expected, modes=["static", "unknown"], rtol=1e-6, atol=0)


def test_variance_with_a_large_mean():
    x = normal(1, 2, 1 << 18) + np.float32(1e4)
    centred = x - x.mean(axis=2, keepdims=True, dtype=np.float64)
    expected = (centred / centred.std(axis=2, keepdims=True)).astype(np.float32)
    ones, zeros = const(np.ones(2, np.float32)), const(np.zeros(2, np.float32))
    results = [
        op.LayerNormalization(x, const(np.ones(x.shape[2], np.float32))),
        op.InstanceNormalization(x, ones, zeros),
        op.GroupNormalization(x, ones, zeros, num_groups=2),
        op.MeanVarianceNormalization(x, axes=[2]),
    ]
    # One step of the mean is 1e-3. The mean of squares less the square of the mean would be off by about 1.
    check(results, expected=[expected] * 4, atol=1e-2)


def test_exponentials_of_large_values():
    x = TENTHS + np.float32(1000)
    results = [op.Softmax(x), op.LogSoftmax(x), op.ReduceLogSumExp(x)]
    expected = [np.full(COUNT, 1 / COUNT), np.full(COUNT, -np.log(COUNT)), np.array([x[0] + np.log(COUNT)])]
    check(results, expected=[array.astype(np.float32) for array in expected], rtol=1e-6, atol=0)


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
def test_halves_add_up_in_f32(dtype):
    """In their own precision, these sums would stop growing at 2048 or 256."""
    ones, places = np.ones(8192, dtype), np.zeros(8191, np.int64)
    results = [
        op.ReduceSum(ones),
        op.MatMul(ones[None], ones),
        op.Reshape(op.Conv(ones.reshape(1, 512, 4, 4), const(ones.reshape(1, 512, 4, 4))), [1]),
        op.Gather(op.CumSum(ones, 0), [-1]),
        op.ScatterElements(ones[:1], places, ones[1:], reduction="add"),
        op.ScatterND(ones[:1], places[:, None], ones[1:], reduction="add"),
    ]
    check(results, expected=[np.array([8192], dtype)] * len(results), rtol=0, atol=0)
