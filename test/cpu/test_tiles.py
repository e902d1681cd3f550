import numpy as np

import onnxrule
from support.compare import relative_error
from support.differential import check, const, normal, op, rng
from support.layers import conv, linear, weights


def test_products_of_odd_sizes(cpu):
    shapes = [(1, 70, 1), (1, 33, 130), (5, 1, 17), (13, 7, 50), (0, 5, 20), (3, 0, 20), *rng.integers(1, 100, (4, 3))]
    known = [op.Relu(linear(normal(m, k), k, n)) for m, k, n in shapes if k]
    check(known, [op.MatMul(normal(2, m, k), normal(2, k, n)) for m, k, n in shapes[::2]], atol=1e-4, cpu=cpu)


def test_transposed_factors():
    a, b = normal(37, 21), normal(45, 37)
    check(op.Gemm(a, b, transA=1, transB=1), op.Gemm(a, const(b), normal(45), transA=1, transB=1), atol=1e-4)


def test_long_sums_are_split(schedule):
    result = op.Relu(conv(normal(1, 400, 12, 12), 400, 40, 3, 3, strides=[2, 2]))
    assert sum(line.startswith("tiled") for line in schedule(result)) > 1
    check(result, atol=1e-4)


def test_kinds_of_convolution(cpu):
    x = op.Relu(conv(normal(2, 3, 13, 19), 3, 36, 3, 3))
    check(
        conv(x, 36, 36, 5, 5, group=36),
        conv(x, 36, 36, 3, 3, group=36, strides=[2, 2]),
        conv(x, 36, 40, 3, 3, group=2),
        conv(x, 36, 2, 3, 3),
        op.ConvTranspose(x, weights(36, 3, 4, 4, depth=144), const(normal(3)), strides=[2, 2], pads=[1] * 4),
        atol=1e-4,
        modes=("static", "unknown") if cpu == "native" else ("static",),
        cpu=cpu,
    )


def test_taps_that_mostly_miss_are_skipped(schedule):
    result = conv(op.Relu(normal(2, 40, 9, 11)), 40, 24, 3, 3, dilations=[7, 10], pads=[7, 10, 7, 10])
    assert not any("margins" in line for line in schedule(result))
    check(result, atol=1e-4)


def test_results_do_not_depend_on_the_threads(save):
    x = conv(op.Relu(conv(normal(1, 8, 90, 70), 8, 48, 1, 1)), 48, 48, 3, 3, group=48)
    path, feed, _ = save(op.Softmax(linear(op.GlobalAveragePool(x), 1, 30)), x)
    library = path.with_suffix(".so")
    onnxrule.compile_model(path, library)
    alone, *shared = (onnxrule.InferenceSession(library, threads=count).run(None, feed) for count in (1, 2, 7))
    assert all(np.array_equal(ours, theirs) for outputs in shared for ours, theirs in zip(outputs, alone))


def test_bf16_rounds_factors_and_adds_in_f32(save, cpu):
    x = op.Relu(conv(normal(1, 16, 9, 10), 16, 34, 3, 3, strides=[2, 2]))
    path, feed, expected = save(conv(x, 34, 20, 1, 1), linear(normal(7, 2001), 2001, 50), linear(normal(64), 64, 99))
    outputs = onnxrule.InferenceSession(path, precision="bf16", cpu=cpu).run(None, feed)
    assert all(1e-4 < relative_error([ours], [theirs]) < 6e-3 for ours, theirs in zip(outputs, expected))
