"""The error of the functions in rules/std, in units in the last place, over the whole range of each type."""

import numpy as np
import pytest

from accuracy.functions import FUNCTIONS, LIMIT, errors_of, ulps
from support.differential import build, const, op, rng, run


def special_values(dtype):
    info = np.finfo(dtype)
    values = np.array([0, 0.5, 1, 2, 3, np.inf, np.nan, info.max, info.tiny, info.smallest_subnormal], dtype)
    return np.concatenate([values, -values])


def samples(dtype, count=10_000):
    largest_exponent = np.log(np.finfo(dtype).max)
    parts = [
        special_values(dtype),
        np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype),
        *(rng.uniform(-bound, bound, count) for bound in (1, 5, 1.2 * largest_exponent)),
        1 + rng.uniform(-1e-3, 1e-3, count),
        np.arange(1, 1000) * (np.pi / 2),
    ]
    return np.concatenate(parts, dtype=dtype)


def evaluate(results):
    return run(build(results, opset=29, ml_opset=5), "static")


@pytest.fixture(autouse=True)
def quiet_floats():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize(("dtype", "limit"), [(np.float32, LIMIT), (np.float64, 6)])
def test_functions(dtype, limit):
    x = samples(dtype)
    too_far = {}
    for function, actual in zip(FUNCTIONS, evaluate([function.node(x) for function in FUNCTIONS])):
        error = errors_of(function, x, actual, np.longdouble)
        if error.max() > limit:
            too_far[function.name] = f"{error.max():.1f} ULP at {x[error.argmax()]!r}"
    assert not too_far


@pytest.mark.parametrize(("dtype", "limit"), [(np.float32, 1), (np.float64, 4)])
def test_pow(dtype, limit):
    special = special_values(dtype)
    bases = [np.repeat(special, len(special)), rng.uniform(0, 4, 5000), np.exp(rng.uniform(-80, 80, 5000))]
    powers = [np.tile(special, len(special)), rng.uniform(-60, 60, 5000), rng.uniform(-8, 8, 5000)]
    x, y = np.concatenate(bases, dtype=dtype), np.concatenate(powers, dtype=dtype)
    (actual,) = evaluate([op.Pow(x, y)])
    error = ulps(actual, x.astype(np.longdouble) ** y)
    assert error.max() <= limit, (x[error.argmax()], y[error.argmax()])


def test_pow_is_exact_for_small_integers():
    x, y = np.arange(-30.0, 31.0)[:, None], np.arange(10.0)
    np.testing.assert_array_equal(evaluate([op.Pow(x, y)])[0], x**y)


def test_pow_with_known_exponents():
    x = rng.uniform(-10, 10, 1000).astype(np.float32)
    exponents = [0, 1, 2, 3, 4, 5, -1, -2, 0.5, -0.5, 1.5]
    for y, actual in zip(exponents, evaluate([op.Pow(x, const(np.float32(y))) for y in exponents])):
        assert ulps(actual, x.astype(np.float64) ** y).max() <= 4, y


def test_saturation_is_exact():
    x = np.array([-1e30, -200, 200, 1e30], np.float32)
    actual = evaluate([op.Erf(x), op.Tanh(x), op.Sigmoid(x), op.Gelu(x), op.Gelu(x, approximate="tanh")])
    np.testing.assert_array_equal(actual, [np.sign(x), np.sign(x), x > 0, np.maximum(x, 0), np.maximum(x, 0)])
