import numpy as np
import pytest

from support.differential import check, check_fails, const, integers, normal, op, uniform


def test_conv_windows():
    x, w, b = normal(2, 4, 9, 8), const(normal(6, 4, 3, 2)), const(normal(6))
    check(
        op.Conv(x, w, b, strides=[2, 3], pads=[2, 0, 1, 3], dilations=[2, 1]),
        op.Conv(x, w, auto_pad="SAME_UPPER", strides=[2, 1]),
        op.Conv(x, w, auto_pad="SAME_LOWER", strides=[1, 3]),
        op.Conv(x, w, auto_pad="VALID", dilations=[1, 3]),
    )


def test_conv_groups_and_ranks():
    check(
        op.Conv(normal(2, 6, 11), const(normal(4, 3, 3)), group=2, pads=[1, 1]),
        op.Conv(normal(1, 5, 6, 7), const(normal(10, 1, 3, 3)), normal(10), group=5, pads=[1] * 4),
        op.Conv(normal(1, 2, 4, 5, 3), normal(3, 2, 2, 3, 1), strides=[1, 2, 1]),
        op.Conv(normal(0, 2, 4, 4), const(normal(3, 2, 3, 3))),
    )


def test_conv_refuses_mismatched_operands():
    check_fails(op.Conv(normal(1, 3, 4, 4), normal(2, 2, 1, 1)), match="the input has 3 channels")
    check_fails(op.Conv(normal(1, 1, 2), normal(1, 1, 5)), match="the window spans")


def test_conv_transpose():
    x, w, b = normal(2, 4, 5, 3), const(normal(4, 3, 3, 4)), const(normal(3))
    check(
        op.ConvTranspose(x, w, b, strides=[2, 3], pads=[3, 0, 1, 2], output_padding=[1, 2]),
        op.ConvTranspose(x, w, strides=[2, 1], dilations=[3, 2]),
        op.ConvTranspose(x, w, strides=[4, 2], dilations=[1, 2], group=2),
        op.ConvTranspose(x, w, strides=[2, 2], auto_pad="SAME_LOWER"),
        op.ConvTranspose(x, w, strides=[2, 2], output_shape=[10, 5]),
        op.ConvTranspose(normal(1, 2, 6), normal(2, 1, 2), strides=[2], group=2),
    )


def test_deform_conv():
    x, w = normal(2, 4, 6, 5), const(normal(6, 2, 3, 2))
    offset, mask = normal(2, 24, 3, 4), uniform(0, 1, 2, 12, 3, 4)
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 1]}
    check(op.DeformConv(x, w, offset, normal(6), mask, group=2, offset_group=2, **window))


def test_col2im():
    check(
        op.Col2Im(normal(2, 12, 12), [7, 8], [2, 3], strides=[2, 3], dilations=[2, 1], pads=[1, 0, 1, 1]),
        op.Col2Im(normal(1, 6, 4), [1, 8], [1, 3], dilations=[1, 2]),
    )


def test_neighbours_fold_into_conv():
    def conv(data=None, **attributes):
        return op.Conv(data or normal(2, 3, 6, 5), const(normal(4, 3, 3, 3)), const(normal(4)), **attributes)

    def batch_norm(data):
        return op.BatchNormalization(data, *(const(uniform(0.5, 2, 4)) for _ in range(4)))

    x = normal(2, 3, 6, 5)
    check(
        op.Add(const(normal(4, 1, 1)), op.Mul(batch_norm(conv(pads=[1] * 4)), const(normal(1, 4, 1, 1)))),
        op.Mul(2.5, op.Add(conv(), const(normal(4, 1, 1)))),
        batch_norm(conv(op.Pad(x, [0, 0, 1, 2, 0, 0, 0, 1]), pads=[1, 0, 0, 1])),
        # None of these may fold: a factor for each row, a fill that is not zero, a reflection, a padded batch.
        op.Mul(conv(), const(normal(4, 1))),
        conv(op.Pad(x, [0, 0, 1, 1, 0, 0, 1, 1], 1.0)),
        conv(op.Pad(x, [0, 0, 1, 1, 0, 0, 1, 1], mode="reflect")),
        conv(op.Pad(x, [1, 0, 1, 1, 0, 0, 1, 1])),
        atol=1e-4,
    )


@pytest.mark.parametrize("weight_type", [np.uint8, np.int8])
def test_integer_convolutions(weight_type):
    x, w = integers(0, 256, 2, 4, 6, 5, dtype=np.uint8), const(integers(0, 60, 6, 2, 3, 3, dtype=weight_type))
    x_zero, w_zero, y_zero = const(np.uint8(120)), const(weight_type(30)), const(np.uint8(101))
    scales, bias = const(2.0 ** integers(-7, -4, 6, dtype=np.float32)), const(integers(-500, 500, 6, dtype=np.int32))
    check(
        op.ConvInteger(x, w, x_zero, w_zero, group=2, pads=[1, 0, 2, 1]),
        op.QLinearConv(x, 0.5, x_zero, w, scales, w_zero, 1.0, y_zero, bias, group=2, pads=[1] * 4, strides=[2, 1]),
    )


def test_half_precision():
    x, w = normal(2, 4, 5, 6, dtype=np.float16), const(normal(4, 4, 3, 3, dtype=np.float16))
    check(op.Conv(x, w), op.ConvTranspose(x, w, strides=[2, 2]), opset=21, rtol=5e-3, atol=5e-3)


def test_a_window_bounds_the_dims_of_its_input():
    """What follows relies on the bound, so the check must come before all of it."""
    x = normal(1, 2, 4)
    early = op.Slice(x, [1], [99], [2])
    windows = op.Conv(op.Conv(x, const(normal(2, 2, 3))), const(normal(2, 2, 5)))
    check_fails(early, op.Reshape(op.Reshape(windows, [0, -1]), op.Shape(windows)), match=r"window spans \[5\]")
    x = normal(1, 2, 9)
    windows = op.Conv(op.Conv(x, const(normal(2, 2, 3))), const(normal(2, 2, 5)))
    check(op.Slice(x, [1], [99], [2]), op.Reshape(op.Reshape(windows, [0, -1]), op.Shape(windows)))


def test_a_bound_that_makes_a_dim_constant():
    """The filters take two channels, so the slice is known to end at 5."""
    x = op.Slice(normal(1, 7, 8, 16), [2, 0], [5, 99], [1, 2], [2, 2])
    check(op.Conv(x, const(normal(2, 2, 1, 1))), op.Reshape(op.Transpose(x, perm=[2, 0, 3, 1]), [-1, 16, 2]))
