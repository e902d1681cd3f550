"""Compares what a model gave with what it should give."""

import numpy as np


def is_float(dtype):
    """Also true of the narrow floats of ml_dtypes."""
    return "float" in dtype.name


def difference(actual, expected, rtol=1e-3, atol=1e-7, where="output"):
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
        found = (difference(*pair, rtol, atol, f"{where} {k}") for k, pair in enumerate(zip(actual, expected)))
        return next(filter(None, found), None)
    return layout_difference(actual, expected, where) or element_difference(actual, expected, rtol, atol, where)


def layout_difference(actual, expected, where):
    if actual.dtype != expected.dtype:
        return f"{where} has type {actual.dtype}, expected {expected.dtype}"
    if actual.shape != expected.shape:
        return f"{where} has shape {list(actual.shape)}, expected {list(expected.shape)}"
    return None


def element_difference(actual, expected, rtol, atol, where):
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


def relative_error(actual, expected):
    """The largest relative L2 error among the outputs. It is NaN if any is."""
    errors = []
    for ours, theirs in zip(actual, expected, strict=True):
        if isinstance(theirs, list):  # of a classifier's maps
            ours, theirs = (np.array([[row[key] for key in theirs[0]] for row in rows]) for rows in (ours, theirs))
        if mismatch := layout_difference(ours, theirs, "an output"):
            raise AssertionError(mismatch)
        exact = theirs.astype(np.float64).ravel()
        distance = np.linalg.norm(ours.ravel() - exact)
        errors.append(distance and distance / np.linalg.norm(exact))
    return float(np.max(errors))
