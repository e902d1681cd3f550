"""Layers with seeded weights, scaled so that values keep their size from one to the next."""

import numpy as np

from support.differential import const, normal, op


def weights(*shape, depth):
    return const(normal(*shape) / np.float32(np.sqrt(depth)))


def linear(x, inputs, outputs):
    return op.Add(op.MatMul(x, weights(inputs, outputs, depth=inputs)), const(normal(outputs)))


def conv(x, inputs, outputs, *kernel, group=1, **window):
    """By default the padding keeps the size."""
    window.setdefault("pads", [side // 2 for side in kernel] * 2)
    filters = weights(outputs, inputs // group, *kernel, depth=inputs // group * np.prod(kernel))
    return op.Conv(x, filters, const(normal(outputs)), group=group, **window)


def attention(q, k, v, mask=None, without_nan=False):
    scores = op.MatMul(q, op.Transpose(k, perm=[0, 1, 3, 2]))
    shares = op.Softmax(scores if mask is None else op.Add(scores, mask))
    return op.MatMul(op.Where(op.IsNaN(shares), const(np.float32(0)), shares) if without_nan else shares, v)
