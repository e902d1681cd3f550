"""Cases that contradict the specification or another release, or that expect NumPy's own rounding errors.

Each is still run and compared, with corrected values. It is never counted as passed.
"""

import re

import numpy as np

from support.compare import difference

# A window of 5 that overhangs by 1 has 4 elements.
OVERHANG = np.float32([1] * 8 + [5 / 4])

# The names of the cases, what is wrong with them, and the correct output from the expected and the actual one.
ERRATA = [
    (
        "test_dft_inverse(_opset19)?",
        "it expects 1.9e-7, the rounding error of NumPy's f32 transform, where the exact result is 0",
        lambda y, _: np.where(abs(y) < 2e-7, 0, y),
    ),
    (
        "test_logsoftmax_small_log_probability_.*_expanded(_ver18)?",
        "its graph takes the logarithm of a sum that rounds to 1, but it expects that of the unrounded sum",
        lambda y, _: np.where(abs(y) < np.finfo(y.dtype).eps, 0, y),
    ),
    (
        "test_attention_4d_causal_fp16_expanded",
        "it expects the errors of NumPy's Softmax, which rounds each step to f16",
        lambda y, actual: np.where(abs(actual - y) <= 2 * np.spacing(y), actual, y),
    ),
    (
        "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
        "it counts the overhang of ceil_mode as padding, which the same case of onnx 1.22 does not",
        lambda y, _: y * OVERHANG * OVERHANG[:, None] * OVERHANG[:, None, None],
    ),
    (
        "test_resize_downsample_scales_linear_align_corners",
        "the same case of onnx 1.22 aligns the unrounded length",
        lambda *_: np.float32([[[[1, 22 / 7]]]]),
    ),
    (
        "test_resize_downsample_scales_cubic_align_corners",
        "the same case of onnx 1.22 aligns the unrounded length",
        lambda *_: np.float32(1 + 1.39519159 * (np.arange(3) + 4 * np.arange(3)[:, None]))[None, None],
    ),
]


def erratum(case, actual, expected):
    """What is wrong with the case, if it is a known one and `actual` is correct."""
    for names, reason, corrected in ERRATA:
        if re.fullmatch(names, case.name):
            return (
                None
                if difference(actual, [*map(corrected, expected, actual)], case.test.rtol, case.test.atol)
                else reason
            )
    return None
