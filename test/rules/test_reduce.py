"""The Reduce family, ArgMax, ArgMin and running totals."""

import numpy as np
import pytest

from support.differential import check, check_fails, integers, normal, op, uniform

NAMES = ["Sum", "Mean", "Prod", "Max", "Min", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]
REDUCTIONS = [getattr(op, f"Reduce{name}") for name in NAMES]


@pytest.mark.parametrize("keepdims", [0, 1])
@pytest.mark.parametrize("axes", [None, [-1], [2, 0], np.array([1]), np.array([-1, 0])], ids=str)
def test_axes(axes, keepdims):
    x = uniform(0.5, 1.5, 3, 4, 19)
    check([reduce(x, axes, keepdims=keepdims) for reduce in REDUCTIONS])


def test_axes_as_attribute():
    x = uniform(0.5, 1.5, 3, 4, 5)
    check([reduce(x, axes=axes) for reduce in REDUCTIONS for axes in (None, [1])], opset=11)


def test_no_axes():
    x, scalar = uniform(0.5, 1.5, 2, 3), uniform(0.5, 1.5)
    check([reduce(x, noop_with_empty_axes=1) for reduce in REDUCTIONS], [reduce(scalar) for reduce in REDUCTIONS])


def test_empty_sets():
    values = [0, np.nan, 1, -np.inf, np.inf, 0, 0, 0, -np.inf, -np.inf]
    expected = [np.full((2, 1, 4), value, np.float32) for value in values]
    check([reduce(normal(2, 0, 4), [1]) for reduce in REDUCTIONS], expected=expected)


def test_integers():
    x = integers(-9, 9, 5, 7, dtype=np.int32)
    check([reduce(x, [1]) for reduce in REDUCTIONS[:8]], op.ReduceMax(x.astype(np.int8)), op.ReduceMin(x > -8, [0]))
    large = np.full(3, 2**31 - 1, np.int32)
    check(op.ReduceMean(large), expected=[large[:1]])


def test_halves_accumulate_in_single_precision():
    x = np.ones(5000, np.float16)
    check(op.ReduceMean(x), op.CumSum(x, 0), expected=[x[:1], np.arange(1, 5001).astype(np.float16)])


def test_log_sum_exp_at_the_extremes():
    x = np.array([[1e4, 1e4], [-1e4, -1e4], [np.inf, 0], [-np.inf, 0], [np.inf, np.inf], [np.nan, 0]], np.float32)
    with np.errstate(invalid="ignore"):
        expected = [np.logaddexp.reduce(x, 1, keepdims=True), np.logaddexp.accumulate(x, 1)]
    check(op.ReduceLogSumExp(x, [1]), op.LogCumSumExp(x, axis=1), opset=29, expected=expected)


def test_bad_axes():
    check_fails(op.ReduceSum(normal(2, 3), np.array([2])), match="axis 2 is outside")
    check_fails(op.ArgMax(normal(2, 0), axis=1), match="is empty")


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.uint8])
def test_places_of_extremes(dtype):
    x = integers(0, 5, 3, 4, 37, dtype=dtype)
    check(
        [
            search(x, axis=axis, keepdims=last, select_last_index=last)
            for search in (op.ArgMax, op.ArgMin)
            for axis in (0, -1)
            for last in (0, 1)
        ]
    )


@pytest.mark.parametrize("axis", [0, -1, np.int32(1)], ids=str)
def test_running_sums(axis):
    inputs = [normal(3, 4, 21), integers(-9, 9, 2, 3), normal(2, 0)]
    check([op.CumSum(x, axis, exclusive=a, reverse=b) for x in inputs for a, b in [(0, 0), (1, 0), (1, 1)]])


def test_nothing_along_an_axis_that_only_a_run_knows():
    check(op.ReduceLogSum(np.zeros((2, 3, 0)), np.array([-2])), expected=[np.zeros((2, 1, 0))])
