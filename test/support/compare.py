"""Compares what a model gave with what it should give."""

import numpy as np

from onnxrule.authoring.compare import difference, is_float, layout_difference

__all__ = ["difference", "is_float", "relative_error"]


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
