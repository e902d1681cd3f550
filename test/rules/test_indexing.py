"""Gathers, scatters, and the operators that choose elements by their values."""

import numpy as np
import pytest

from support.differential import check, check_fails, const, dynamic, integers, normal, op, rng

EXACT = {"rtol": 0, "atol": 0}
WORDS = np.array([["b", "", "é"], ["b", "a", "b"]], object)


def test_gathers():
    x = normal(3, 5, 19)
    check(
        [op.Gather(x, integers(-3, 3, *dims), axis=axis) for axis in (0, 1, -1) for dims in ((), (2, 17), (0,))],
        [op.Gather(WORDS, np.int32([2, -3]), axis=1), op.Gather(normal(3, 0), [1]), op.Gather(const(x), np.array([2]))],
        [op.GatherElements(x, integers(-3, 3, 2, 4, 18, dtype=np.int32), axis=axis) for axis in (0, 1, -1)],
        [op.GatherND(x, integers(-3, 3, 4, 2, k)) for k in (1, 2, 3)],
        [op.GatherND(x, integers(-5, 5, 3, 5, 1), batch_dims=b) for b in (1, 2)],
        op.GatherND(x, integers(0, 1, 0, 2)),
        **EXACT,
    )


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min"])
def test_scatters(reduction):
    x = normal(3, 5, 19)
    points = np.array([[2, -1], [0, 1], [1, 1]] + ([] if reduction == "none" else [[-1, 4]]))
    check(
        [
            op.ScatterElements(x, integers(-3, 3, 2, 4, 18), normal(2, 4, 18), axis=axis, reduction=reduction)
            for axis in (0, 1, -1)
        ],
        op.ScatterElements(integers(0, 9, 4), np.int32([3, 0]), np.array([5, 7]), reduction=reduction),
        op.ScatterND(x, points, normal(len(points), 19), reduction=reduction),
        op.ScatterND(x, integers(0, 1, 0, 3), normal(0), reduction=reduction),
        op.Identity(x),
    )


@pytest.mark.parametrize("dtype", [np.float64, np.float16, np.int8, np.int64, bool, str])
def test_scattered_rows(dtype):
    def values(*dims):
        return integers(0, 2, *dims).astype(dtype).astype(object if dtype is str else dtype)

    rows = [(1,), (17,), (3, 70), (0,)]
    check([op.ScatterND(values(4, *row), np.array([[-1], [1]]), values(2, *row)) for row in rows], **EXACT)


def test_top_k():
    ties, long = integers(0, 4, 3, 6, 40).astype(np.float32), normal(2, 3000)
    check(
        *(op.TopK(ties, [k], axis=axis, largest=axis % 2, outputs=2) for axis, k in ((0, 3), (1, 2), (-1, 1), (2, 33))),
        *(op.TopK(long, np.array([k]), outputs=2) for k in (0, 5, 700, 3000)),
        op.TopK(integers(-(2**62), 2**62, 50), [7], largest=0, outputs=2),
        op.TopK(normal(0, 4), [2], outputs=2),
        **EXACT,
    )


def test_nan_is_the_largest():
    x = np.float32([1, np.nan, -np.inf, np.inf])
    check(
        op.TopK(x, [4], outputs=2)[1],
        op.TopK(x, [4], largest=0, outputs=2)[1],
        expected=[np.array([1, 3, 0, 2]), np.array([2, 0, 3, 1])],
    )


@pytest.mark.parametrize("is_sorted", [0, 1])
def test_unique(is_sorted):
    x = integers(0, 2, 9, 2, 2).astype(np.float32)
    cases = [(x, None), (x, 0), (x, -1), (WORDS, None), (dynamic(integers(-40, 40, 500)), None)]
    check(*(op.Unique(data, axis=axis, sorted=is_sorted, outputs=4) for data, axis in cases), **EXACT)


def test_unique_of_nothing():
    nothing = np.empty(0, np.int64)
    check(op.Unique(normal(0, 3), outputs=4), expected=[normal(0), nothing, nothing, nothing])


def test_masks():
    x = normal(3, 4, 21) * (rng.random((3, 4, 21)) < 0.3)
    check(
        [op.NonZero(data) for data in (x, x > 0, np.float32([-0.0, np.nan]), np.zeros((2, 3), np.int32), normal(0, 2))],
        [op.Compress(x, normal(n) > 0, axis=axis) for n, axis in ((200, None), (3, 0), (19, -1), (0, 1))],
        op.Compress(WORDS, [True, False, True], axis=1),
        **EXACT,
    )


MALFORMED = {
    "index -4 is outside": lambda: op.Gather(normal(3), np.array([0, -4])),
    "index 0 is outside": lambda: op.Gather(normal(0, 2), np.array([0])),
    "do not fit data": lambda: op.GatherElements(normal(2, 2), integers(0, 2, 2, 3)),
    "index 2 is outside": lambda: op.ScatterElements(normal(2), np.array([2]), normal(1)),
    "do not fit indices": lambda: op.ScatterND(normal(2, 3), np.array([[1]]), normal(1, 2)),
    "index 3 is outside": lambda: op.ScatterND(normal(2, 40), np.array([[3]]), normal(1, 40)),
    "K is 3": lambda: op.TopK(normal(2), np.array([3]), outputs=2),
}


@pytest.mark.parametrize("message", MALFORMED)
def test_malformed(message):
    check_fails(MALFORMED[message](), match=message, modes=["unknown"])


@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_through_maxima(largest):
    """With ties, zeros of both signs, infinities and NaN, which sorts last."""
    x = integers(-40, 40, 1500, 3).astype(np.float32)
    x.flat[rng.permutation(x.size)[:12]] = [np.nan, np.inf, -np.inf, -0.0] * 3
    x[:, 2] = np.where(rng.random(1500) < 0.5, 0.0, -0.0)
    ranks = np.where(np.isnan(x), 1e9, x.clip(-1e8, 1e8))
    order = np.argsort(-ranks if largest else ranks, axis=0, kind="stable")
    results, expected = [], []
    for k in (1, 4, 5, 11):
        values = np.take_along_axis(x, order[:k], 0)
        results += [op.TopK(x, [k], axis=0, largest=largest, outputs=2), op.TopK(x.T, [k], largest=largest, outputs=2)]
        expected += [values, order[:k], values.T, order[:k].T]
    check(*results, expected=expected, modes=["static", "O0"], **EXACT)
