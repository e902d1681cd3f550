"""The rewrites that multiply less."""

import numpy as np
import pytest

import onnxrule
from support.compare import relative_error
from support.differential import check, const, normal, op, rng
from support.layers import conv, linear


def with_outliers(x, axis):
    """A few channels are a thousand times the rest, as in trained transformers."""
    np.moveaxis(x, axis, 0)[rng.integers(0, x.shape[axis], 3)] *= 1000
    return x


@pytest.mark.parametrize(
    ("image", "kernel"),
    [((21, 18), (3, 3)), ((17, 20), (5, 5)), ((9, 30), (1, 7)), ((31, 6), (3, 1)), ((14, 15), (2, 3)), ((301,), (4,))],
)
def test_winograd(schedule, image, kernel):
    result = conv(normal(2, 72, *image), 72, 90, *kernel, pads=list(rng.integers(0, 3, 2 * len(kernel))))
    assert any("depth 72 " in line for line in schedule(result))
    check(result, atol=1e-4, modes=("static", "unknown"))


def test_paired_products(schedule):
    result = linear(normal(2, 25, 200), 200, 193)
    assert any("depth 67 " in line for line in schedule(result))
    check(result, conv(normal(1, 194, 11, 12), 194, 200, 1, 1, strides=[2, 2]), atol=1e-4)


def test_accuracy_with_outliers(save):
    rows = normal(40, 300) * np.float32(10) ** rng.integers(-15, 15, (40, 1), np.int8)
    path, feed, expected = save(
        op.MatMul(rows, const(with_outliers(normal(300, 200), 0))),
        op.MatMul(with_outliers(normal(40, 300), 1), const(normal(300, 200))),
        conv(with_outliers(normal(1, 64, 30, 30), 1), 64, 64, 3, 3),
        conv(with_outliers(normal(1, 64, 300), 1), 64, 64, 5),
    )
    for ours, theirs in zip(onnxrule.InferenceSession(path).run(None, feed), expected):
        assert max(relative_error([np.float64(a)], [np.float64(b)]) for a, b in zip(ours, theirs)) < 2e-5


def test_a_row_of_zeros_or_nan_affects_no_other(save):
    x = normal(30, 200)
    x[3], x[7, 5], x[9, 0] = 0, np.nan, np.inf
    path, feed, (expected,) = save(op.MatMul(x, const(normal(200, 200))))
    (ours,) = onnxrule.InferenceSession(path).run(None, feed)
    assert np.array_equal(np.isfinite(ours), np.isfinite(expected))
    assert not ours[3].any()
    np.testing.assert_allclose(np.delete(ours, [7, 9], 0), np.delete(expected, [7, 9], 0), atol=2e-4)
