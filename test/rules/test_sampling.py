import numpy as np
import pytest

from support.differential import check, integers, normal, op, uniform

TRANSFORMATIONS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]


@pytest.mark.parametrize("nearest_mode", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
def test_nearest_resize(nearest_mode):
    x = normal(1, 2, 4, 6)
    modes = [{"coordinate_transformation_mode": one, "nearest_mode": nearest_mode} for one in TRANSFORMATIONS]
    check(*(op.Resize(x, None, None, [1, 2, 8, 3], **mode) for mode in modes))


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_interpolating_resize(mode):
    x = normal(1, 2, 5, 9)
    modes = [{"coordinate_transformation_mode": one, "mode": mode} for one in TRANSFORMATIONS]
    check(
        *(op.Resize(x, None, None, [1, 2, 7, 4], **mode) for mode in modes),
        op.Resize(x, None, np.float32([1, 1, 1.7, 0.6]), mode=mode, exclude_outside=int(mode == "cubic")),
        op.Resize(x, None, None, [3, 4], axes=[2, 3], mode=mode, antialias=1, exclude_outside=1),
    )


def test_resize_crops():
    mode = {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
    check(op.Resize(normal(1, 2, 5, 6), [0, 0, -0.2, 0.3, 1, 1, 0.9, 1.3], None, [1, 2, 4, 7], **mode))


def test_old_versions():
    x, scales = normal(1, 2, 5, 4), [1, 1, 0.6, 2.5]
    check(op.Resize(x, scales), op.Resize(x, scales, mode="linear"), opset=10)
    check(op.Upsample(x, scales=[1.0, 1.0, 2.0, 1.5]), op.Upsample(x, scales=[1.0, 1, 2, 3], mode="linear"), opset=7)
    empty = np.empty(0, np.float32)
    check(op.Resize(integers(0, 9, 3, 2, dtype=np.int32), [0.0] * 4, empty, [5, 4]), opset=11)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_grid_sample(mode):
    x, grid = normal(2, 17, 4, 5), uniform(-3, 3, 2, 3, 7, 2)
    paddings = ["zeros", "reflection"] if mode == "cubic" else ["zeros", "border", "reflection"]
    check(*(op.GridSample(x, grid, mode=mode, padding_mode=p, align_corners=a) for p in paddings for a in [0, 1]))


def test_affine_grid():
    check(
        op.AffineGrid(normal(2, 2, 3), [2, 1, 3, 5]),
        op.AffineGrid(normal(1, 3, 4), np.array([1, 2, 2, 3, 4]), align_corners=1),
    )


def test_resize_to_computed_sizes():
    x = normal(1, 2, 3, 4)
    check(
        op.Resize(x, None, None, op.Mul(op.Shape(x), [1, 1, 2, 3])),
        op.Resize(x, None, None, np.array([1, 2, 2, 9]), mode="linear", antialias=1),
    )
