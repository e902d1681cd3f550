"""Each schedule against ONNX Runtime, at sizes that cross the edges of its tiles. ONNX's own cases are too small."""

from functools import partial

import numpy as np
import pytest

from support import differential
from support.differential import const, dynamic, integers, normal, op, rng
from support.vulkan import use_vulkan


@pytest.fixture(params=["spirv", "gfx1100", "gfx1100:wave64"])
def check(request, monkeypatch):
    """Waves of 64 have the schedules of CDNA."""
    if request.param == "spirv":
        use_vulkan(monkeypatch)
    gpu = {"target": "spirv"} if request.param == "spirv" else {"target": "rocm", "arch": request.param}
    return partial(differential.check, **gpu, modes=("static", "unknown"), atol=1e-4)


def test_products(check):
    check(
        op.Relu(op.Gemm(normal(70, 52), const(normal(36, 52)), const(normal(36)), transB=1)),
        op.MatMul(normal(3, 33, 19), normal(3, 19, 41)),
        op.Gemm(normal(40, 24), normal(40, 20), transA=1),
        op.MatMul(normal(9, 0), normal(0, 12)),
        op.MatMul(normal(2, 300), const(normal(300, 50))),
    )


def test_large_tiles(check):
    check(op.MatMul(normal(1100, 20), const(normal(20, 1028))), modes=["static"])


@pytest.mark.parametrize("rows", [1, 5, 33, 300])
def test_each_variant_for_run_time_rows(check, rows):
    check(op.Add(op.MatMul(normal(rows, 40), const(normal(40, 260))), const(normal(260))), modes=["unknown"])


def test_products_of_other_types(check):
    check(
        op.MatMul(normal(20, 30, dtype=np.float64), normal(30, 24, dtype=np.float64)),
        op.MatMulInteger(integers(0, 256, 20, 32, dtype=np.uint8), const(integers(0, 256, 32, 24, dtype=np.uint8))),
        op.MatMul(integers(-99, 99, 9, 17), integers(-99, 99, 17, 8)),
        modes=["static"],
    )


def test_convolutions(check):
    first = op.Conv(normal(2, 3, 17, 13), const(normal(16, 3, 3, 3)), pads=[1, 1, 1, 1])
    grouped = op.Conv(first, const(normal(24, 8, 3, 3) / 8), group=2, strides=[2, 1], dilations=[1, 2])
    depthwise = op.Conv(grouped, const(normal(24, 1, 3, 3)), group=24, pads=[1, 1, 1, 1])
    check(op.GlobalAveragePool(depthwise), op.ConvTranspose(depthwise, const(normal(24, 8, 2, 2) / 8), strides=[2, 2]))


def test_threads_that_share_their_windows(check):
    wide = op.Conv(normal(1, 4, 67, 67), const(normal(32, 4, 1, 1)))
    depthwise = op.Conv(wide, const(normal(32, 1, 5, 5)), group=32, pads=[2, 2, 2, 2])
    check(op.MaxPool(depthwise, kernel_shape=[3, 3], pads=[1, 1, 1, 1]), modes=["static"])


def test_rows(check):
    check(
        op.Softmax(normal(37, 301)),
        op.Softmax(normal(5, 90, 12), axis=1),
        op.LayerNormalization(normal(3, 1024), normal(1024), normal(1024)),
        op.ReduceSum(normal(200, 44), [0]),
        op.ReduceMin(integers(-(2**40), 2**40, 3, 500), [1]),
        op.ArgMax(normal(4, 700), axis=1),
    )


def test_long_reductions(check):
    x = normal(2, 50_001)
    check(op.ReduceMean(x), op.ReduceMax(x, [1]), op.LogSoftmax(x))


def attention(q, k, v, mask):
    return op.MatMul(op.Softmax(op.Add(op.MatMul(q, op.Transpose(k, perm=[0, 2, 1])), mask)), v)


@pytest.mark.parametrize(("queries", "keys", "features"), [(70, 75, 24), (16, 32, 72)])
def test_attention(check, queries, keys, features):
    mask = np.zeros((queries, keys), np.float32)
    mask[1, : keys - 3] = mask[2, 3:] = mask[3] = -np.inf  # late keys only, early keys only, and none
    mask[4] = np.linspace(-200, 200, keys)
    check(attention(normal(2, queries, 20), normal(2, keys, 20), normal(2, keys, features), mask))


def test_the_attention_operator(check):
    q, k, v = normal(1, 4, 40, 16), normal(1, 2, 40, 16), normal(1, 2, 40, 16)
    check(op.Attention(q, k, v, is_causal=1), opset=23)


def test_sorts(check):
    ties = integers(0, 20, 3, 333).astype(np.float32)
    check(
        op.TopK(ties, [333], outputs=2),
        op.TopK(normal(1000, 2), [5], axis=0, largest=0, outputs=2),
        op.Unique(dynamic(integers(0, 50, 200)), outputs=4),
    )


def test_scans(check):
    check(
        op.CumSum(integers(-9, 9, 2, 1000), 1),
        op.CumSum(normal(150, 3), 0, exclusive=1, reverse=1),
        op.NonZero(dynamic(rng.random((40, 30)) < 0.3)),
        op.Compress(normal(500), dynamic(rng.random(500) < 0.5)),
    )


@pytest.mark.parametrize("reduction", ["none", "add"])
def test_scatters_with_repeated_indices_give_the_serial_result(check, reduction):
    data, indices, updates = normal(30, 8), integers(-30, 30, 200, 8), normal(200, 8)
    by_elements, by_rows = data.copy(), data.copy()
    for row, values in zip(indices, updates):
        by_elements[row, range(8)] = values + (by_elements[row, range(8)] if reduction == "add" else 0)
        by_rows[row[0]] = values + (by_rows[row[0]] if reduction == "add" else 0)
    check(
        op.ScatterElements(data, dynamic(indices), updates, reduction=reduction),
        op.ScatterND(data, dynamic(indices[:, :1]), updates, reduction=reduction),
        expected=[by_elements, by_rows],
        rtol=0,
        atol=0,
    )


def test_large_doubles_are_rounded(check):
    x = np.array([1e8 + 0.3, -1e8 - 0.6, 1e12 + 0.5, 2.0**52 - 0.5, 2.0**52 + 1, -0.2, 2.5, -np.inf, np.nan])
    expected = [np.round(x), np.floor(x), np.ceil(x)]
    check([op.Round(x), op.Floor(x), op.Ceil(x)], expected=expected, rtol=0, atol=0, modes=["static"])


def test_remainders_are_exact(check):
    x, y = np.float32([1e30, -7.5, 3, np.inf, 5, -0.0]), np.float32([3.1, 2, np.inf, 2, 0, 1])
    with np.errstate(invalid="ignore"):
        check(op.Mod(x, y, fmod=1), expected=[np.fmod(x, y)], rtol=0, atol=0, modes=["static"])


def test_more_arguments_than_fit_in_a_launch(check):
    check(op.Concat(*(normal(2, 3) for _ in range(20)), axis=1))


def test_a_loop_of_no_steps_gives_its_initial_value(check):
    nothing, bias = normal(4, 0, 4), normal(4)
    results = [op.ReduceProd(nothing, [1]), op.ReduceMax(nothing, [1]), op.Gemm(normal(1, 0), normal(0, 4), bias)]
    check(results, expected=[np.ones((4, 1, 4), np.float32), np.full((4, 1, 4), -np.inf, np.float32), bias[None]])


def test_empty_tensors(check):
    check(op.Relu(normal(0, 4)), op.ReduceSum(normal(3, 0), [1]), op.Softmax(normal(2, 0)), op.CumSum(normal(0), 0))
