"""Compares what a model gave with what it should give."""

from typing import Any

import numpy as np
import numpy.typing

Array = numpy.typing.NDArray[Any]


def is_float(dtype: np.dtype[Any]) -> bool:
    """Also true of the narrow floats of ml_dtypes."""
    return "float" in dtype.name


def difference(actual: Any, expected: Any, rtol: float = 1e-3, atol: float = 1e-7, where: str = "output") -> str | None:
    """One line on how two values differ, or None if they agree. Integers and strings must be equal."""
    if type(actual) is not type(expected):
        return f"{where} is a {type(actual).__name__}, expected a {type(expected).__name__}"
    if expected is None:
        return None
    if isinstance(expected, dict):
        if actual.keys() != expected.keys():
            return f"{where} has keys {list(actual)}, expected {list(expected)}"
        return difference(
            np.array([actual[key] for key in expected]), np.array([*expected.values()]), rtol, atol, where
        )
    if isinstance(expected, list):
        if len(actual) != len(expected):
            return f"{where} has {len(actual)} items, expected {len(expected)}"
        found = (
            difference(ours, theirs, rtol, atol, f"{where} {k}")
            for k, (ours, theirs) in enumerate(zip(actual, expected))
        )
        return next(filter(None, found), None)
    return layout_difference(actual, expected, where) or element_difference(actual, expected, rtol, atol, where)


def layout_difference(actual: Array, expected: Array, where: str) -> str | None:
    if actual.dtype != expected.dtype:
        return f"{where} has type {actual.dtype}, expected {expected.dtype}"
    if actual.shape != expected.shape:
        return f"{where} has shape {list(actual.shape)}, expected {list(expected.shape)}"
    return None


def element_difference(actual: Array, expected: Array, rtol: float, atol: float, where: str) -> str | None:
    if is_float(expected.dtype):
        with np.errstate(invalid="ignore"):
            agree = np.isclose(actual.astype(np.float64), expected.astype(np.float64), rtol, atol, equal_nan=True)
    else:
        agree = np.asarray(actual == expected)
    if agree.all():
        return None
    index = np.unravel_index(agree.argmin(), agree.shape)
    return (
        f"{where} at {[int(k) for k in index]} is {actual[index]!s}, expected {expected[index]!s}"
        f" ({agree.size - agree.sum()} of {agree.size} differ)"
    )
