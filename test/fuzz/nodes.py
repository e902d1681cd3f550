"""The nodes of random graphs, with a bias toward what rewrites, fusion and layouts look for."""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

from fuzz.borrowed import borrowed_node
from fuzz.graph import SIZES, chance, pick
from fuzz.oracles import Unsuitable
from support import layers
from support.differential import const, integers, normal, op, rng, uniform
from support.expressions import call


@dataclass
class Kind:
    make: object
    # It does not round.
    is_exact: bool = False
    # It may carry an infinity into neighbouring results.
    spreads: bool = False
    is_borrowed: bool = False


KINDS = []
BORROWED = Kind(borrowed_node, is_borrowed=True)


def kind(weight, *, exact=False, spreads=False):
    def register(make):
        KINDS.extend([Kind(make, exact, spreads)] * weight)
        return make

    return register


def ranked(least, most=9):
    return lambda array: least <= array.ndim <= most


def filled(least, most=9):
    return lambda array: least <= array.ndim <= most and array.size > 0


def axis_of(shape):
    return int(rng.integers(-len(shape), len(shape)))


def axes_of(shape):
    return [int(axis) for axis in rng.permutation(len(shape))[: rng.integers(1, len(shape) + 1)]]


def ints(values):
    return const(np.array(values, np.int64))


def dims_of(x, *axes):
    """As exporters compute them."""
    return op.Gather(op.Shape(x), ints(axes))


def partner(graph, shape):
    """An operand that broadcasts to the shape."""
    if chance(0.5):
        return graph.take(
            lambda a: a.ndim <= len(shape) and all(d in (1, e) for d, e in zip(a.shape[::-1], shape[::-1]))
        )[0]
    dims = [pick(1, dim) for dim in shape[rng.integers(len(shape) + 1) :]]
    return graph.input(*dims).expression if chance(0.3) else const(np.asarray(normal(*dims)))


@kind(5)
def activation(graph):
    names = (
        "Relu",
        "Relu",
        "Sigmoid",
        "Tanh",
        "Erf",
        "Exp",
        "HardSwish",
        "HardSigmoid",
        "LeakyRelu",
        "Elu",
        "Softplus",
    )
    return call(pick(*names, "Gelu", "Mish", "Neg", "Abs", "Selu", "Atan"), graph.take()[0])


@kind(6)
def arithmetic(graph):
    x, shape = graph.take()
    return call(
        pick("Add", "Add", "Mul", "Mul", "Sub", "Max", "Min"), *pick(list, reversed)([x, partner(graph, shape)])
    )


@kind(1, exact=True)
def comparison(graph):
    x, shape = graph.take(exact=True)
    return call(pick("Greater", "LessOrEqual"), x, const(np.asarray(normal(*shape[pick(0, 1, 2) :]))))


@kind(2, exact=True)
def where(graph):
    x, shape = graph.take()
    mask = graph.take(dtype=bool)[0] if chance(0.5) else const(np.asarray(normal(*shape[pick(0, 1, 2) :]) > 0))
    return op.Where(mask, x, partner(graph, shape))


@kind(1, exact=True)
def through_another_type(graph):
    x = op.Clip(graph.take(exact=True)[0], np.float32(0), np.float32(100))
    to = pick(TensorProto.FLOAT16, TensorProto.DOUBLE, TensorProto.INT32, TensorProto.UINT8, TensorProto.INT64)
    return op.Cast(op.Transpose(op.Cast(x, to=to)), to=TensorProto.FLOAT)


@kind(4, exact=True)
def transpose(graph):
    x, shape = graph.take(ranked(2))
    return op.Transpose(x, perm=[int(axis) for axis in rng.permutation(len(shape))])


@kind(4, exact=True)
def reshape(graph):
    x, shape = graph.take(filled(1))
    axis = int(rng.integers(len(shape)))
    before, after = [0] * axis, list(shape[axis + 1 :])
    factor = pick(*[factor for factor in range(1, 17) if shape[axis] % factor == 0])
    return pick(
        op.Reshape(x, ints([*before, -1, *after[1:]])),
        op.Reshape(x, ints([*before, *pick([factor, -1], [-1, factor]), *after])),
        op.Reshape(x, op.Concat(dims_of(x, axis), ints([-1]), axis=0)),
        op.Reshape(op.Relu(op.Flatten(x, axis=axis)), op.Shape(x)),
        op.Unsqueeze(x, ints([axis])),
    )


@kind(3, exact=True)
def slicing(graph):
    x, shape = graph.take(ranked(1))
    axes = axes_of(shape)[:2]
    steps = [pick(1, 1, 1, 2, 3, -1, -2) for _ in axes]
    bounds = [(pick(0, 0, 1, 2, -3), pick(10**9, 10**9, -1, 5))[:: 1 if step > 0 else -1] for step in steps]
    return op.Slice(x, *map(ints, zip(*bounds)), ints(axes), ints(steps))


@kind(3, exact=True)
def concat(graph):
    x, shape = graph.take(ranked(1))
    axis = axis_of(shape) % len(shape)

    def fits(array):
        return array.ndim == len(shape) and np.array_equal(np.delete(array.shape, axis), np.delete(shape, axis))

    return op.Concat(x, *(graph.take(fits)[0] for _ in range(pick(1, 1, 2, 3))), axis=axis)


@kind(2, exact=True)
def padding(graph):
    x, shape = graph.take(filled(1))
    pads = [pick(0, 1, 2) if axis >= len(shape) - 2 else 0 for axis in [*range(len(shape))] * 2]
    return op.Pad(x, ints(pads), mode=pick("constant", "constant", "edge", "reflect"))


@kind(2, exact=True)
def gathering(graph):
    x, shape = graph.take(filled(1))
    axis = axis_of(shape)
    places = integers(-shape[axis], shape[axis], *pick([], [3], [2, 5]))
    return pick(
        op.Gather(x, pick(const, np.asarray)(places), axis=axis),
        op.Tile(x, ints([pick(1, 1, 2) for _ in shape])),
        op.Expand(op.Unsqueeze(x, ints([-1])), ints([pick(2, 3)])),
        op.Trilu(x, ints(pick(-1, 0, 2)), upper=pick(0, 1)),
        op.DepthToSpace(x, blocksize=2, mode=pick("DCR", "CRD")),
        op.SpaceToDepth(x, blocksize=2),
        op.TopK(x, ints([min(3, shape[axis])]), axis=axis, outputs=2)[0],
    )


@kind(1, exact=True)
def through_a_sequence(graph):
    x, shape = graph.take(filled(1))
    axis = axis_of(shape)
    parts = op.SequenceInsert(op.SplitToSequence(x, axis=axis), x, ints(pick(0, -1, 1)))
    return pick(
        op.SequenceAt(parts, np.array(pick(0, 1, -1))),
        op.ConcatFromSequence(op.SequenceErase(parts) if chance(0.5) else parts, axis=axis),
        op.ConcatFromSequence(op.SequenceConstruct(x, op.Neg(x)), axis=axis, new_axis=1),
        op.Neg(op.OptionalGetElement(op.Optional(x))),
    )


@kind(3)
def reduction(graph):
    x, shape = graph.take(filled(1))
    name, axes = pick("ReduceSum", "ReduceMean", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2"), axes_of(shape)
    if graph.opset >= 18 or name == "ReduceSum":
        return call(name, x, ints(axes), keepdims=pick(0, 1, 1))
    return call(name, x, axes=axes, keepdims=pick(0, 1, 1))


@kind(3, spreads=True)
def normalization(graph):
    x, shape = graph.take(filled(2))
    by_channel = [const(uniform(0.5, 1.5, shape[1])) for _ in range(4)]
    return pick(
        call(pick("Softmax", "LogSoftmax"), x, axis=pick(-1, axis_of(shape))),
        op.LayerNormalization(x, const(normal(shape[-1])), const(normal(shape[-1])), epsilon=0.1),
        op.BatchNormalization(x, *by_channel),
        op.InstanceNormalization(x, *by_channel[:2], epsilon=0.1),
        op.CumSum(x, ints(axis_of(shape)), reverse=pick(0, 1), exclusive=pick(0, 1)),
    )


@kind(5, spreads=True)
def product(graph):
    x, shape = graph.take(filled(1))
    depth, width = shape[-1], pick(*SIZES, 100, 200)
    if chance(0.2):
        other = graph.take(lambda array: array.ndim >= 2 and array.shape[-2] == depth)[0]
        return op.Mul(op.MatMul(x, other), const(np.float32(depth**-0.5)))
    if chance(0.2):
        return layers.linear(op.Relu(layers.linear(layers.linear(x, depth, 200), 200, 208)), 208, width)
    return layers.linear(x, depth, width)


@kind(2, spreads=True)
def attention(graph):
    x, shape = graph.take(filled(4, 4))
    size = pick(4, 16, 40)
    q, k, v = (layers.linear(op.Tanh(x), shape[-1], size) for _ in range(3))
    return layers.attention(q, k, v, pick(None, const(normal(shape[2]))), chance(0.3))


def window(kernel, keeps_size=False):
    return {
        "strides": [pick(1, 1, 1, 2, 3) for _ in kernel] if chance(0.4) else None,
        "pads": [side // 2 if keeps_size else pick(0, side // 2, side - 1) for side in kernel * 2],
    }


@kind(9, spreads=True)
def convolution(graph):
    x, shape = graph.take(filled(3, 5))
    side = pick(1, 1, 3, 3, 3, 2, 5, 7)
    kernel = [side if chance(0.85) else pick(1, 3) for _ in shape[2:]]
    group = pick(1, 1, 1, shape[1], pick(*[group for group in (1, 2, 4) if shape[1] % group == 0]))
    filters = group * (pick(1, 1, 2) if group == shape[1] > 1 else pick(1, 3, 8, 16, 20, 32, 64, 96))
    steps = {**window(kernel, chance(0.6)), "dilations": [pick(1, 2, 3) for _ in kernel] if chance(0.15) else None}
    if np.prod(shape) * np.prod(kernel) * filters / group > 2e8:
        raise Unsuitable
    if chance(0.12):
        weights = layers.weights(shape[1], filters // group, *kernel, depth=shape[1] // group * np.prod(kernel))
        return op.ConvTranspose(x, weights, group=group, **steps)
    return layers.conv(x, shape[1], filters, *kernel, group=group, **steps)


@kind(1, spreads=True)
def quantized_convolution(graph):
    x, shape = graph.take(filled(4, 4), exact=True)
    scale, zero = const(np.float32(1 / 16)), const(np.uint8(pick(0, 64)))
    side, filters = pick(1, 3), pick(3, 16, 40)
    weights = op.DequantizeLinear(const(integers(-60, 60, filters, shape[1], side, side, dtype=np.int8)), 2.0**-9)
    rounded = op.DequantizeLinear(op.QuantizeLinear(x, scale, zero), scale, zero)
    return op.Conv(rounded, weights, **window([side] * 2))


@kind(3, spreads=True)
def pooling(graph):
    x, shape = graph.take(filled(3, 5))
    kernel = [pick(1, 2, 3) for _ in shape[2:]]
    return pick(
        op.MaxPool(x, kernel_shape=kernel, **window(kernel)),
        op.AveragePool(x, kernel_shape=kernel, count_include_pad=pick(0, 1), **window(kernel)),
        op.Mul(x, op.Sigmoid(op.GlobalAveragePool(x))),
        op.Resize(x, None, const(np.float32([1, 1, *[pick(2, 2, 3)] * len(kernel)])), mode=pick("nearest", "linear")),
    )


@kind(1, spreads=True)
def recurrence(graph):
    x, shape = graph.take(filled(3, 3))
    (name, gates), hidden = pick(("LSTM", 4), ("GRU", 3)), pick(3, 16, 20)
    direction, count = pick(("forward", 1), ("reverse", 1), ("bidirectional", 2))
    W, R = (layers.weights(count, gates * hidden, depth, depth=4 * depth) for depth in (shape[2], hidden))
    return call(name, x, W, R, hidden_size=hidden, direction=direction)
