"""Old versions of operators mean what they meant then. ONNX Runtime starts at opset 7, so NumPy judges those before."""

import numpy as np
import pytest

from support.differential import check, integers, normal, op, uniform


@pytest.mark.parametrize("opset", [7, 9, 10, 11, 12])
def test_attributes_that_became_operands(opset):
    x = normal(2, 1, 4, 6)
    results = [
        *(getattr(op, name)(x, axis=axis) for name in ("Softmax", "LogSoftmax", "Hardmax") for axis in (None, 2)),
        op.Squeeze(x, axes=[1]),
        op.Unsqueeze(x, axes=[0, 4]),
        *op.Split(x, axis=3, split=[1, 5], outputs=2),
        *op.Split(x, axis=2, outputs=2),
        op.Dropout(x),
    ]
    if opset < 11:
        results += [op.Clip(x, min=-0.5), op.Pad(x, pads=[0, 1, 2, 0, 0, 0, -1, 3], value=2.0)]
    if opset < 10:
        results += [op.Slice(x, starts=[1, -4], ends=[9, -1], axes=[2, 3]), *op.TopK(x, k=2, axis=2, outputs=2)]
    if 9 <= opset < 11:
        results += [op.Scatter(x, integers(0, 4, 2, 1, 1, 6), normal(2, 1, 1, 6), axis=2)]
    check(results, opset=opset, modes=["unknown" if opset % 2 else "static"])


def test_broadcasting_from_an_axis():
    x, middle, last = normal(2, 3, 4), uniform(1, 2, 3), uniform(1, 2, 4)
    cases = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide, "Less": np.less}
    check(
        [getattr(op, name)(x, middle, broadcast=1, axis=1) for name in cases],
        [getattr(op, name)(x, last, broadcast=1) for name in cases],
        expected=[f(x, other) for other in (middle[:, None], last) for f in cases.values()],
        opset=6,
    )


def test_first_opset():
    x = normal(1, 2, 2, 3)
    pairs = [
        (op.Reshape(x, shape=[0, -1]), x.reshape(1, -1)),
        (op.Concat(x, x), np.concatenate([x, x], 1)),
        (op.Cast(x, to="INT32"), x.astype(np.int32)),
        (op.Tile(x, np.float32(2), np.float32(3)), np.tile(x, 2)),
        (op.Pad(x, paddings=[0, 0, 1, 0, 0, 0, 0, 2]), np.pad(x, [(0, 0), (0, 0), (1, 0), (0, 2)])),
        (op.Upsample(x, height_scale=2.0, width_scale=3.0), x.repeat(2, 2).repeat(3, 3)),
        (op.Relu(x, consumed_inputs=[0]), np.maximum(x, 0)),
        (op.Dropout(x, is_test=1), x),
    ]
    check([result for result, _ in pairs], expected=[value for _, value in pairs], opset=1)
