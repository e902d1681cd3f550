"""Products, convolutions, pooling, resampling, attention and recurrences."""

import numpy as np

from bench.cases.elementwise import each
from bench.cases.size import weights
from support.differential import const, integers, normal, op, rng, uniform
from support.expressions import call

SAME = {"pads": [1] * 4}
HALVING = {"kernel_shape": [3, 3], "strides": [2, 2], **SAME}
UNSIGNED, SIGNED = const(np.uint8(64)), const(np.int8(0))


def filters(s, side=3, groups=1):
    return weights(s.channels, s.channels // groups, side, side)


def heads(s):
    return normal(1, s(2, 12), s(8, 256), s(16, 64))


def byte_image(s):
    return integers(0, 128, 1, s.channels, s.side, s.side, dtype=np.uint8)


def byte_weights(*shape):
    return const(integers(-64, 64, *shape, dtype=np.int8))


def quantized(operator, x, w, **attributes):
    return call(operator, x, 2**-4, UNSIGNED, w, 2**-6, SIGNED, 1.0, UNSIGNED, **attributes)


def boxes(count, side):
    corners = uniform(0, side * 0.7, count, 2)
    return np.concatenate([corners, corners + uniform(side * 0.1, side * 0.3, count, 2)], axis=1)


def recurrent(operator, gates, s, batch=1):
    hidden, width = s(32, 256), s(16, 128)
    parameters = [const(normal(1, gates * hidden, n) / n) for n in (width, hidden)]
    return call(operator, normal(s(8, 100), batch, width), *parameters, hidden_size=hidden, outputs=2)


def unpool(s):
    cells = np.arange(s.channels * s.side * 2 * s.side * 2).reshape(1, s.channels, s.side * 2, -1)
    places = cells[:, :, ::2, ::2] + integers(0, 2, 1, s.channels, s.side, s.side)
    return op.MaxUnpool(s.image(), places, kernel_shape=[2, 2], strides=[2, 2])


def suppress(s):
    count, classes = s(50, 5000), s(1, 10)
    scores = (rng.permutation(count * classes) / (count * classes)).astype(np.float32).reshape(1, classes, count)
    return op.NonMaxSuppression(boxes(count, 640)[None], scores, [100], [0.5], [0.25])


def linear_attention(s):
    count, steps, width = s(2, 8), s(4, 128), s(16, 64)
    query, key, value = (normal(1, steps, count * width) / width**0.5 for _ in range(3))
    decay, rate = uniform(-1, 0, 1, steps, count), uniform(0, 1, 1, steps, count)
    return op.LinearAttention(query, key, value, None, decay, rate, q_num_heads=count, kv_num_heads=count, outputs=2)


def resize(s, mode):
    return op.Resize(normal(1, s.channels, s(8, 40), s(8, 40)), None, [1.0, 1.0, 2.0, 2.0], mode=mode)


CASES = {
    "MatMul": lambda s: op.MatMul(s.tokens(), weights(s.width, s.width)),
    "MatMul of a vector": lambda s: op.MatMul(normal(1, s.width), weights(s.width, 4 * s.width)),
    "MatMul of inputs": lambda s: op.MatMul(s.tokens(), normal(s.width, s.width)),
    "MatMul to a vector": lambda s: op.MatMul(s.tokens(), normal(s.width)),
    "MatMul f64": lambda s: op.MatMul(s.tokens(np.float64), const(normal(s.width, s(64, 256), dtype=np.float64))),
    "Gemm": lambda s: op.Gemm(s.tokens(), weights(s.width, s.width), weights(s.width), transB=1),
    "Einsum": lambda s: op.Einsum(heads(s), heads(s), equation="bhqd,bhkd->bhqk"),
    "MatMulInteger": lambda s: op.MatMulInteger(s.integers(dtype=np.uint8), byte_weights(s.width, s.width), UNSIGNED),
    "QLinearMatMul": lambda s: quantized("QLinearMatMul", s.integers(dtype=np.uint8), byte_weights(s.width, s.width)),
    "Conv": lambda s: op.Conv(s.image(), filters(s), weights(s.channels), **SAME),
    "Conv pointwise": lambda s: op.Conv(s.image(), filters(s, 1)),
    "Conv depthwise": lambda s: op.Conv(s.image(), filters(s, groups=s.channels), group=s.channels, **SAME),
    "Conv grouped": lambda s: op.Conv(s.image(), filters(s, groups=8), group=8, **SAME),
    "Conv dilated": lambda s: op.Conv(s.image(), filters(s), dilations=[2, 2], pads=[2] * 4),
    "Conv stem": lambda s: op.Conv(normal(1, 3, s(16, 224), s(16, 224)), weights(32, 3, 3, 3), **HALVING),
    "Conv 1-D": lambda s: op.Conv(normal(1, 80, s(20, 1000)), weights(s(16, 256), 80, 3), pads=[1, 1]),
    "Conv 3-D": lambda s: op.Conv(normal(1, 16, 8, s(4, 28), s(4, 28)), weights(32, 16, 3, 3, 3), pads=[1] * 6),
    "ConvTranspose": lambda s: op.ConvTranspose(s.image(), filters(s, 4), strides=[2, 2], **SAME),
    "ConvInteger": lambda s: op.ConvInteger(byte_image(s), byte_weights(s.channels, s.channels, 3, 3), UNSIGNED),
    "QLinearConv": lambda s: quantized("QLinearConv", byte_image(s), byte_weights(s.channels, s.channels, 3, 3)),
    "DeformConv": lambda s: op.DeformConv(s.image(), filters(s), normal(1, 18, s.side, s.side), **SAME),
    "CausalConvWithState": lambda s: op.CausalConvWithState(
        normal(1, s.width, s.rows), weights(s.width, 1, 4), None, normal(1, s.width, 3), activation="silu", outputs=2
    ),
    "Col2Im": lambda s: op.Col2Im(normal(1, 16 * 9, s.side**2), [s.side] * 2, [3, 3], **SAME),
    **{name: lambda s, name=name: call(name, s.image(), **HALVING) for name in ("MaxPool", "AveragePool", "LpPool")},
    "MaxPool with indices": lambda s: op.MaxPool(s.image(), kernel_shape=[2, 2], strides=[2, 2], outputs=2),
    **each("GlobalAveragePool GlobalMaxPool GlobalLpPool", lambda s: [normal(1, s(32, 2048), 7, 7)]),
    "MaxUnpool": unpool,
    "MaxRoiPool": lambda s: op.MaxRoiPool(
        s.image(), np.pad(boxes(s(2, 100), s.side), [(0, 0), (1, 0)]), pooled_shape=[7, 7]
    ),
    "RoiAlign": lambda s: op.RoiAlign(
        s.image(), boxes(s(2, 100), s.side), np.zeros(s(2, 100), int), output_height=7, output_width=7, sampling_ratio=2
    ),
    "NonMaxSuppression": suppress,
    **{f"Resize {mode}": lambda s, mode=mode: resize(s, mode) for mode in ("nearest", "linear", "cubic")},
    "Resize antialiased": lambda s: op.Resize(
        normal(1, 3, s(24, 480), s(32, 640)), None, None, [1, 3, s(8, 224), s(8, 224)], mode="linear", antialias=1
    ),
    "Upsample": lambda s: op.Upsample(s.image(), [1.0, 1.0, 2.0, 2.0]),
    "GridSample": lambda s: op.GridSample(s.image(), uniform(-1, 1, 1, s.side, s.side, 2)),
    "AffineGrid": lambda s: op.AffineGrid(normal(1, 2, 3), [1, 3, s(8, 224), s(8, 224)]),
    "Attention": lambda s: op.Attention(heads(s), heads(s), heads(s), is_causal=1),
    "Attention of one query": lambda s: op.Attention(
        normal(1, 16, 1, 64), normal(1, 4, s(8, 1024), 64), normal(1, 4, s(8, 1024), 64)
    ),
    "LinearAttention": linear_attention,
    "RotaryEmbedding": lambda s: op.RotaryEmbedding(
        heads(s), weights(256, s(8, 32)), weights(256, s(8, 32)), np.arange(s(8, 256))[None]
    ),
    "RNN": lambda s: recurrent("RNN", 1, s),
    "GRU": lambda s: recurrent("GRU", 3, s),
    "LSTM": lambda s: recurrent("LSTM", 4, s),
    "LSTM of a batch": lambda s: recurrent("LSTM", 4, s, batch=8),
}
