import numpy as np
import pytest

import onnxrule
from support.differential import check, const, integers, normal, op
from support.guards import run_guarded
from support.layers import conv


def branches(x, channels, widths):
    return [op.Relu(conv(x, channels, width, 1, 1)) for width in widths]


def test_a_concatenation_costs_no_kernel(schedule):
    result = conv(op.Concat(*branches(normal(2, 8, 9, 7), 8, (16, 24, 9)), axis=1), 49, 20, 3, 3, strides=[2, 2])
    assert not any("Concat" in line for line in schedule(result))
    check(result, atol=1e-4)


def test_growing_concatenations_share_their_parts(schedule):
    features = branches(normal(1, 8, 10, 10), 8, [16])
    for count in range(1, 6):
        features += branches(op.Tanh(op.Concat(*features, axis=1)), 16 * count, [16])
    result = op.GlobalAveragePool(op.Concat(*features, axis=1))
    assert sum("within [1, 96, 10, 10]" in line for line in schedule(result)) == 6
    check(result, atol=1e-4)


def test_parts_with_other_readers():
    x = normal(1, 16, 9, 9)
    a, b, c = branches(x, 16, (16, 16, 16))
    inner = op.Concat(a, conv(a, 16, 16, 3, 3, strides=[1, 1], group=2), axis=1)
    outer = op.Concat(b, inner, x, b, const(normal(1, 16, 9, 9)), c, axis=1)
    rows = op.Concat(a, conv(a, 16, 16, 3, 3, group=16), c, axis=2)
    check(conv(outer, 112, 16, 1, 1), conv(rows, 16, 16, 3, 3, group=16), op.Concat(c, b, axis=1), c, atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int64, np.float16])
def test_transposes(dtype):
    def numbers(*shape):
        return integers(0, 100, *shape, dtype=dtype)

    check(
        op.Transpose(numbers(37, 150)),
        op.Transpose(numbers(2, 3, 9, 21), perm=[0, 2, 3, 1]),
        op.Transpose(numbers(2, 41, 6), perm=[0, 2, 1]),
        op.Slice(numbers(3, 101), [-2], [-200], [1], [-3]),
        op.Slice(numbers(3, 65), [0], [65], [1], [2]),
    )


def test_shuffles_on_each_cpu(cpu):
    x = normal(2, 12, 5, 19)
    shuffled = op.Reshape(op.Transpose(op.Reshape(x, [2, 2, 6, 95]), perm=[0, 2, 1, 3]), [2, 12, 5, 19])
    check(
        op.Erf(op.Transpose(normal(50, 35))),
        op.Add(op.Transpose(normal(20, 33)), normal(33, 20)),
        op.DepthToSpace(x, blocksize=2),
        op.Resize(x, None, const(np.float32([1, 1, 2, 3])), nearest_mode="floor"),
        op.MaxPool(normal(1, 2, 9, 77), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
        conv(shuffled, 12, 12, 3, 3, group=12),
        cpu=cpu,
    )


@pytest.mark.parametrize("step", [-3, -1, 2, 3, 4])
def test_padding_of_spaced_elements(cpu, step):
    """The mask of each load is partly constant, and partly depends on the row."""

    def spaced(count):
        bounds = [0, 1000] if step > 0 else [-1, -1000]
        return op.Slice(normal(2, count * abs(step)), bounds[:1], bounds[1:], [1], [step])

    check(
        [op.Pad(spaced(count), [1, before, 1, 1]) for count in range(5, 21) for before in (0, 2)],
        modes=["static"],
        cpu=cpu,
    )


@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_padding_that_fills_half_a_vector_of_wide_elements(cpu, dtype):
    x = integers(1, 100, 3, 4, dtype=dtype)
    check([op.Pad(x, [1, before, 1, 4 - before]) for before in range(5)], cpu=cpu)


def test_a_last_lane_is_stored_no_wider_than_it_is(cpu, save):
    x = integers(0, 100, 7, 17).astype(np.float32)
    path, feed, expected = save(op.QuantizeLinear(op.Sub(op.ReduceMax(x, [1]), x), const(np.float32(0.5))))
    np.testing.assert_array_equal(run_guarded(onnxrule.InferenceSession(path, cpu=cpu), feed, expected), expected)
