"""Operators that move elements without computing."""

import numpy as np

from bench.cases.elementwise import each
from support.differential import const, integers, normal, op, rng


def picks(s):
    """In each row, distinct columns."""
    return np.argsort(s.tokens(), axis=1)[:, : s.width // 4].copy()


def scattered(s):
    return s.tokens(), picks(s), normal(s.rows, s.width // 4)


def some_rows(s):
    return rng.permutation(s.rows)[: s.rows // 2, None]


def pad(s, mode):
    return op.Pad(s.image(), [0, 0, 2, 2] * 2, mode=mode)


CASES = {
    **each("Identity Flatten Shape Size Trilu Transpose", lambda s: [s.tokens()]),
    "Reshape": lambda s: op.Reshape(s.tokens(), [0, -1, 16]),
    "Squeeze": lambda s: op.Squeeze(s.image(), [0]),
    "Unsqueeze": lambda s: op.Unsqueeze(s.tokens(), [0]),
    "Transpose of heads": lambda s: op.Transpose(normal(1, s.rows, s(4, 12), s(16, 64)), perm=[0, 2, 1, 3]),
    "Transpose to channels last": lambda s: op.Transpose(s.image(), perm=[0, 2, 3, 1]),
    "Transpose of a photo": lambda s: op.Transpose(normal(1, s(16, 224), s(16, 224), 3), perm=[0, 3, 1, 2]),
    "Concat of channels": lambda s: op.Concat(s.image(), s.image(), s.image(), axis=1),
    "Concat onto a cache": lambda s: op.Concat(normal(1, 12, s(3, 511), 64), normal(1, 12, 1, 64), axis=2),
    "Concat of short rows": lambda s: op.Concat(*(normal(s(10, 25200), n) for n in (2, 2, 1)), axis=1),
    "Split": lambda s: op.Split(s.tokens(), axis=1, num_outputs=4, outputs=4),
    "Slice": lambda s: op.Slice(s.tokens(), [0], [s.width // 2], [1]),
    "Slice in steps": lambda s: op.Slice(s.image(), [0, 1], [s.side] * 2, [2, 3], [2, 2]),
    "Slice at run time": lambda s: op.Slice(s.tokens(), np.array([1]), np.array([s.width // 2]), [1]),
    "Expand": lambda s: op.Expand(normal(1, s.width), [s.rows, s.width]),
    "Tile": lambda s: op.Tile(normal(s.rows // 2, s.width // 4), [2, 4]),
    **{f"Pad {mode}": lambda s, mode=mode: pad(s, mode) for mode in ("constant", "reflect", "edge")},
    "CenterCropPad": lambda s: op.CenterCropPad(normal(s(20, 256), s(20, 256), 3), [s(16, 224)] * 2, axes=[0, 1]),
    "DepthToSpace": lambda s: op.DepthToSpace(s.image(), blocksize=2, mode="CRD"),
    "SpaceToDepth": lambda s: op.SpaceToDepth(s.image(), blocksize=2),
    "Gather": lambda s: op.Gather(const(normal(s(100, 4000), s.width)), integers(0, s(100, 4000), s.rows)),
    "Gather of columns": lambda s: op.Gather(s.tokens(), integers(0, s.width, s.width // 4), axis=1),
    "GatherElements": lambda s: op.GatherElements(s.tokens(), picks(s), axis=1),
    "GatherND": lambda s: op.GatherND(s.tokens(), some_rows(s)),
    "Scatter": lambda s: op.Scatter(*scattered(s), axis=1),
    "ScatterElements": lambda s: op.ScatterElements(*scattered(s), axis=1, reduction="add"),
    "ScatterND": lambda s: op.ScatterND(s.tokens(), some_rows(s), normal(s.rows // 2, s.width)),
    "TensorScatter": lambda s: op.TensorScatter(normal(1, 8, s(8, 1024), 64), normal(1, 8, 1, 64), np.array([5])),
    "Compress": lambda s: op.Compress(s.tokens(), normal(s.rows) > 0, axis=0),
    "OneHot": lambda s: op.OneHot(integers(0, s.width, s.rows), s.width, [0.0, 1.0]),
    "ReverseSequence": lambda s: op.ReverseSequence(normal(s(8, 100), 8, s(16, 256)), integers(1, s(8, 100), 8)),
}
