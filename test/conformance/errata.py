"""Cases whose expected values are further from the specification's than their own tolerance allows.

Each is still run and compared, with the values that the specification gives. It is never counted as passed.
"""

import re

import numpy as np

from support.compare import difference

# The names of the cases, what is wrong with them, and the correct output from the expected one.
ERRATA = [
    (
        "test_dft_inverse(_opset19)?",
        "it expects 1.9e-7, the rounding error of NumPy's f32 transform, where the exact result is 0",
        lambda y: np.where(abs(y) < 2e-7, 0, y),
    ),
    (
        "test_logsoftmax_small_log_probability_.*_expanded(_ver18)?",
        "its graph takes the logarithm of a sum that rounds to 1, but it expects that of the unrounded sum",
        lambda y: np.where(abs(y) < np.finfo(y.dtype).eps, 0, y),
    ),
]


def erratum(case, actual, expected):
    """What is wrong with the case, if it is a known one and `actual` is correct."""
    for names, reason, corrected in ERRATA:
        if re.fullmatch(names, case.name):
            return None if difference(actual, [*map(corrected, expected)], case.test.rtol, case.test.atol) else reason
    return None
