"""Resize and Upsample."""

import numpy as np
import pytest

from support.differential import check, check_fails, integers, normal, op

TRANSFORMS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
MODES = ("static", "unknown")


def resize(x, *operands, transform="half_pixel", **attributes):
    return op.Resize(x, *operands, coordinate_transformation_mode=transform, **attributes)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_coordinates(mode):
    x = normal(1, 2, 5, 8)
    check(
        [resize(x, None, None, [1, 2, 1, 19], transform=transform, mode=mode) for transform in TRANSFORMS],
        [resize(x, None, np.float32([1, 1, 2, 0.5]), transform=transform, mode=mode) for transform in TRANSFORMS],
        modes=MODES,
    )


def test_nearest():
    x = integers(0, 99, 1, 1, 4, 9, dtype=np.uint8)
    check(
        [
            resize(x, None, [1.0, 1.0, 2.0, 4.0], transform=transform, nearest_mode=rounding)
            for transform in ("half_pixel", "asymmetric")
            for rounding in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
        ]
    )


def test_options():
    x, roi = normal(1, 2, 9, 12), np.float32([0, 0, 0.25, -0.25, 1, 1, 0.75, 1.25])
    check(
        [resize(x, None, None, [1, 2, 4, 5], mode=mode, antialias=1) for mode in ("linear", "cubic")],
        resize(x, None, None, [1, 2, 14, 7], mode="cubic", exclude_outside=1, cubic_coeff_a=-0.5),
        resize(x, roi, None, [1, 2, 4, 6], transform="tf_crop_and_resize", mode="linear", extrapolation_value=9.0),
        [
            resize(x, None, None, np.array([6, 6]), axes=[3, 2], mode="linear", keep_aspect_ratio_policy=policy)
            for policy in ("not_larger", "not_smaller")
        ],
        resize(normal(2, 3, 4), None, [2.0, 2.0, 0.5], mode="linear"),
        modes=MODES,
    )


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_old_versions(mode):
    x = normal(1, 2, 4, 6)
    check([op.Resize(x, scales, mode=mode) for scales in ([1.0, 1.0, 0.5, 2.5], np.float32([1, 1, 2, 3]))], opset=10)
    check(op.Upsample(x, scales=[1.0, 1.0, 2.0, 1.5], mode=mode), opset=7, modes=["static"])


def test_nothing_cannot_grow():
    check_fails(resize(normal(0), None, None, np.array([2])), match="cannot be resized", modes=MODES)
