"""Operators that reshape, cut, join, pad and generate tensors."""

import numpy as np
import pytest
from onnx import TensorProto

from support.differential import check, check_fails, integers, normal, op, rng

LARGEST = np.iinfo(np.int64).max
EXACT = {"rtol": 0, "atol": 0}


def both_ways(make, *operands):
    """The node with its small operands as constants, and as inputs."""
    return [make(*operands), make(*map(np.array, operands))]


def test_reshaping():
    x, empty = normal(2, 1, 3, 4), normal(0, 3, 4)
    check(
        *(both_ways(lambda dims: op.Reshape(x, dims), dims) for dims in ([-1], [0, -1, 2], [4, 0, 0, 2])),
        both_ways(lambda dims: op.Reshape(empty, dims, allowzero=1), [3, 0]),
        op.Reshape(normal(1, 1), np.empty(0, np.int64)),
        [op.Flatten(data, axis=axis) for data in (x, empty) for axis in (-3, 0, 2, 3)],
        both_ways(lambda axes: op.Squeeze(x, axes), [-3]),
        both_ways(lambda axes: op.Unsqueeze(x, axes), [-1, 2, 0]),
        [op.Transpose(x, perm=rng.permutation(4).tolist()) for _ in range(3)],
        [op.Shape(x, start=start, end=end) for start, end in ((-9, 9), (2, 1), (1, -1))],
        [op.Size(empty), op.Transpose(empty), op.Shape(normal())],
        **EXACT,
    )


def test_the_rank_of_a_squeeze_follows_the_dims():
    check(
        [op.Shape(op.Neg(op.Squeeze(normal(*dims)))) for dims in ((1, 1), (3, 1), (1, 0), (2, 3))],
        op.Squeeze(normal(1, 4, 1, 2)),
    )


def test_repeating():
    x, words = normal(3, 1, 2), np.array([["a"], ["bc"]], object)
    check(
        *(both_ways(lambda dims: op.Expand(x, dims), dims) for dims in ([1], [2, 1, 19, 1], [0, 2])),
        *(both_ways(lambda counts: op.Tile(x, counts), counts) for counts in ([2, 3, 17], [1, 0, 1])),
        [op.Expand(words, [2, 3]), op.Tile(words, [2, 2])],
        [op.DepthToSpace(normal(2, 18, 2, 5), blocksize=3, mode=mode) for mode in ("DCR", "CRD")],
        op.SpaceToDepth(normal(2, 2, 6, 9), blocksize=3),
        **EXACT,
    )


@pytest.mark.parametrize("mode", ["DCR", "CRD"])
def test_space_to_depth_undoes_depth_to_space(mode):
    x = normal(1, 12, 2, 3)
    check(op.SpaceToDepth(op.DepthToSpace(x, blocksize=2, mode=mode), blocksize=2, mode=mode), opset=28, expected=[x])


def test_slices():
    x, bounds = normal(5, 0, 21), [-LARGEST - 1, -22, -3, -1, 0, 2, 4, 21, LARGEST]
    y, results = normal(5, 3, 21), []
    for _ in range(12):
        axes = (rng.permutation(3)[:2] - 3 * rng.integers(2, size=2)).tolist()
        # ONNX Runtime reads an end of INT64_MAX with a negative step as "through the first element".
        starts, ends = rng.choice(bounds, 2).tolist(), rng.choice(bounds[:-1], 2).tolist()
        results += both_ways(
            lambda *rest: op.Slice(y, *rest), starts, ends, axes, rng.choice([-3, -1, 1, 2], 2).tolist()
        )
    check(results, op.Slice(x, [1, 0], [LARGEST, 1]), op.Slice(y, np.int32([1]), np.int32([-1])), **EXACT)


def test_joining_and_splitting():
    x, words = normal(2, 7, 19), np.array(["a", "", "é"], object)
    check(
        op.Concat(x, normal(2, 0, 19), normal(2, 1, 19), x, axis=-2),
        op.Concat(x, normal(2, 7, 3), axis=2),
        [op.Concat(words, words, axis=0), op.Concat(x > 0, x > 1, axis=0)],
        *both_ways(lambda sizes: op.Split(x, sizes, axis=-1, outputs=3), [2, 0, 17]),
        op.Split(x, axis=1, num_outputs=3, outputs=3),
        op.Split(words, num_outputs=2, outputs=2),
        **EXACT,
    )


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_padding(mode):
    x, small = normal(3, 4, 37), integers(0, 9, 4, 5, dtype=np.uint8)
    check(
        both_ways(lambda pads: op.Pad(x, pads, 7.0, mode=mode), [0, 3, 18, 2, 0, 1]),
        both_ways(lambda pads, axes: op.Pad(x, pads, None, axes, mode=mode), [2, 1, 3, 0], [-1, 0]),
        both_ways(lambda pads: op.Pad(small, pads, mode=mode), [-1, 2, 1, -1]),
        **EXACT,
    )


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
def test_padding_wider_than_the_data(mode):
    x = normal(1, 3)
    check(
        both_ways(lambda pads: op.Pad(x, pads, mode=mode), [2, 8, 1, 21]),
        expected=[np.pad(x, [(2, 1), (8, 21)], mode)] * 2,
    )


def test_cropping_and_masking():
    x = normal(2, 5, 18)
    check(
        both_ways(lambda dims: op.CenterCropPad(x, dims, axes=[-1, 1]), [7, 8]),
        [op.Trilu(x, np.array(k), upper=upper) for k in (-9, -1, 3, 30) for upper in (0, 1)],
        op.Trilu(normal(0, 4)),
        op.ReverseSequence(x, np.array([5, 0]), batch_axis=0, time_axis=1),
        op.ReverseSequence(x, np.array([1, 2, 2, 1, 2])),
        **EXACT,
    )


def test_generators():
    ranges = [(3, 3, 1), (5, -7, -4), (0, 9, -1), (0.5, 3.1, 0.25)]
    check(
        *(both_ways(op.Range, *bounds) for bounds in ranges),
        op.Range(np.int16(-30000), np.int16(30000), np.int16(7000)),
        both_ways(lambda dims: op.ConstantOfShape(dims, value=np.int8([-3])), [2, 0, 3]),
        op.ConstantOfShape(np.empty(0, np.int64)),
        [op.EyeLike(normal(3, 5), k=k, dtype=TensorProto.INT32) for k in (-4, -1, 2)],
        [op.OneHot(integers(-7, 7, 2, 9), np.array(5), np.float32([2, 3]), axis=axis) for axis in (0, 1, -1)],
    )


MALFORMED = {
    "cannot take the shape": lambda: op.Reshape(normal(2, 3), np.array([4, -1])),
    "must have size 1": lambda: op.Squeeze(normal(2, 3), np.array([1])),
    "comes twice": lambda: op.Unsqueeze(normal(2), np.array([0, -3])),
    "may differ only": lambda: op.Concat(normal(2, 3), normal(2, 4), axis=0),
    "cannot be cut": lambda: op.Split(normal(5), np.array([7, -2]), outputs=2),
    "crop more": lambda: op.Pad(normal(2), np.array([-2, -1])),
    "leave nothing": lambda: op.Pad(normal(0), np.array([1, 1]), mode="edge"),
    "cannot have length 4": lambda: op.ReverseSequence(normal(3, 1), np.array([4])),
}


@pytest.mark.parametrize("message", MALFORMED)
def test_malformed(message):
    check_fails(MALFORMED[message](), match=message, modes=["unknown"])
