import numpy as np
import pytest

from support.differential import check, check_fails, integers, normal, op, uniform

WINDOWS = [
    {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 2, 1], "ceil_mode": 1},
    {"kernel_shape": [2, 3], "dilations": [3, 2], "pads": [1, 2, 0, 1]},
    {"kernel_shape": [4, 3], "strides": [3, 2], "auto_pad": "SAME_LOWER"},
    {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1},
]


@pytest.mark.parametrize(
    ("operator", "attributes"),
    [
        ("MaxPool", {"outputs": 2}),
        ("MaxPool", {"outputs": 2, "storage_order": 1}),
        ("AveragePool", {}),
        ("AveragePool", {"count_include_pad": 1}),
        ("LpPool", {"p": 3}),
    ],
)
def test_windows(operator, attributes):
    x = normal(2, 3, 7, 8)
    check(*(getattr(op, operator)(x, **window, **attributes) for window in WINDOWS))


def test_max_pool_types_and_ties():
    check(
        op.MaxPool(integers(-128, -126, 1, 2, 9, dtype=np.int8), kernel_shape=[3], pads=[1, 1], outputs=2),
        op.MaxPool(normal(1, 2, 3, 4, 3, dtype=np.float16), kernel_shape=[2, 2, 2]),
    )


def test_global_pools():
    x, y = normal(2, 3, 21), normal(1, 2, 3, 4, 5)
    check(op.GlobalAveragePool(x), op.GlobalMaxPool(y), op.GlobalLpPool(y, p=1), op.GlobalLpPool(x), opset=21)


def test_max_unpool():
    window = {"kernel_shape": [2, 3], "strides": [2, 3]}
    check(op.MaxUnpool(*op.MaxPool(normal(2, 3, 4, 6), outputs=2, **window), **window), opset=21)
    uneven = op.MaxPool(normal(2, 3, 5, 7), outputs=2, **window)
    check(op.MaxUnpool(*uneven, np.array([2, 3, 5, 7]), **window), opset=21)
    check_fails(op.MaxUnpool(normal(1, 1, 1), np.array([[[2]]]), kernel_shape=[2]), match="outside")


def test_regions():
    x, low = normal(2, 19, 9, 11), uniform(-3, 12, 6, 2)
    boxes, images = np.hstack([low, low + uniform(0, 14, 6, 2)]), integers(0, 2, 6)
    bins = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    check(
        op.RoiAlign(x, boxes, images, **bins),
        op.RoiAlign(x, boxes, images, sampling_ratio=2, coordinate_transformation_mode="output_half_pixel", **bins),
        op.RoiAlign(x, boxes, images, mode="max", **bins),
        op.RoiAlign(x, np.float32([[-90, -70, 80, 9], [-50, 2, 7, 99]]), images[:2]),
        op.MaxRoiPool(x, np.column_stack([images.astype(np.float32), boxes]), pooled_shape=[2, 4], spatial_scale=0.8),
        opset=21,
    )


def test_non_max_suppression():
    boxes, scores = uniform(0, 10, 2, 40, 4), integers(0, 20, 2, 3, 40, dtype=np.float32)
    check(
        op.NonMaxSuppression(boxes, scores, [5], [0.3], [9.0]),
        op.NonMaxSuppression(boxes, scores, np.array([2**62]), np.float32([0.1]), center_point_box=1),
        op.NonMaxSuppression(boxes, scores, [3], [0.0]),
        op.NonMaxSuppression(boxes, scores, [5], [0.3], [99.0]),
        op.NonMaxSuppression(boxes, scores),
    )


def test_empty_batches():
    x = normal(0, 4, 5, 6)
    check(
        op.MaxPool(x, kernel_shape=[2, 2]),
        op.RoiAlign(normal(1, 2, 3, 3), normal(0, 4), integers(0, 1, 0)),
        op.NonMaxSuppression(normal(1, 0, 4), normal(1, 2, 0), [3]),
        opset=21,
    )
