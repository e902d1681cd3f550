"""Products of bytes are exact on every CPU, and quantized graphs stay in bytes."""

import itertools
import platform
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.command import execute
from support.differential import build, check, const, integers, normal, op, rng, uniform
from support.peer import peer_session

BYTES = [np.uint8, np.int8]
PAIRS = list(itertools.product(BYTES, BYTES))


def extreme(dtype, *shape):
    """Mostly the ends of the range, where a sum of two products overflows 16 bits."""
    limits = np.iinfo(dtype)
    values = integers(limits.min, limits.max + 1, *shape)
    return np.choose(rng.integers(0, 3, shape), [values, limits.min, limits.max]).astype(dtype)[...]


def zero_point(dtype, *shape):
    return np.asarray(extreme(dtype, *shape))


def exactly(operator, x, w, p, q, **attributes):
    """The sums from floats, which hold them exactly. ONNX Runtime's own integer kernels saturate on some CPUs."""
    built = build([operator(x.astype(np.float32) - p, w.astype(np.float32) - q, **attributes)], 22, 5)
    return peer_session(built.model.SerializeToString(), optimize=False).run(None, built.feed)[0].astype(np.int32)


def matrix_case(a, b, p, q, activation=np.asarray, weight=const):
    by_row = p.reshape(-1, 1) if p.ndim == 1 else p
    return op.MatMulInteger(activation(a), weight(b), weight(p), weight(q)), exactly(op.MatMul, a, b, by_row, q)


def convolution_case(x, w, p, q, activation=np.asarray, weight=const, **attributes):
    by_filter = q.reshape(-1, *[1] * (w.ndim - 1))
    result = op.ConvInteger(activation(x), weight(w), weight(p), weight(q), **attributes)
    return result, exactly(op.Conv, x, w, p, by_filter, **attributes)


def check_cases(cases):
    results, expected = zip(*cases, strict=True)
    check(*results, expected=expected)


@pytest.mark.parametrize(("left", "right"), PAIRS)
def test_matrix_products(left, right):
    check_cases(
        matrix_case(extreme(left, *a), extreme(right, *b), p, q, weight=weight)
        for a, b, p, q, weight in [
            ((13, 64), (64, 70), left(0), right(0), const),
            ((2, 7, 37), (37, 19), zero_point(left), zero_point(right, 19), const),
            ((9, 130), (130, 33), zero_point(left, 9), zero_point(right), np.asarray),
            ((2, 1, 5, 8), (3, 8, 17), zero_point(left, 2, 1, 5, 1), zero_point(right, 3, 1, 17), np.asarray),
            ((1, 3), (3, 1), zero_point(left), right(0), const),
            ((24,), (24, 5), zero_point(left), zero_point(right), const),
        ]
    )


@pytest.mark.parametrize(("left", "right"), PAIRS)
def test_convolutions(left, right):
    check_cases(
        convolution_case(extreme(left, *x), extreme(right, *w), p, q, **attributes)
        for x, w, p, q, attributes in [
            ((1, 8, 7, 9), (20, 8, 3, 3), left(0), right(0), {"pads": [1, 2, 0, 1]}),
            ((2, 3, 13, 11), (17, 3, 7, 7), left(77), zero_point(right, 17), {"pads": [3] * 4, "strides": [2, 2]}),
            ((1, 3, 6, 6), (16, 3, 3, 3), left(0), zero_point(right), {"auto_pad": "SAME_LOWER"}),
            ((1, 7, 9), (9, 7, 2), zero_point(left), right(0), {"dilations": [3], "pads": [2, 1]}),
            ((1, 8, 5, 5), (32, 4, 2, 2), left(9), zero_point(right, 32), {"group": 2, "pads": [1] * 4}),
            ((1, 18, 6, 5), (18, 1, 3, 3), left(100), zero_point(right, 18), {"group": 18, "pads": [1] * 4}),
        ]
    )


def test_convolution_by_computed_weights():
    x, w = extreme(np.uint8, 1, 5, 6, 7), extreme(np.uint8, 18, 5, 3, 3)
    check_cases([convolution_case(x, w, np.uint8(3), zero_point(np.uint8, 18), weight=np.asarray, pads=[1] * 4)])


ARM = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", "max"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="runs x86-64 code")
@pytest.mark.parametrize(
    ("cpu", "emulator", "instruction"),
    [
        ("x86-64", [], "pmaddwd"),
        ("x86-64-v3", ["qemu-x86_64", "-cpu", "Haswell"], "vpmaddwd"),
        ("neoverse-n1", ARM, "sdot"),
        ("neoverse-v1", ARM, "usdot"),
        ("aarch64", ARM, "mla"),
    ],
)
def test_other_cpus(tmp_path, cpu, emulator, instruction):
    zero = np.zeros((), np.uint8)

    def at_run_time(values):
        return op.BitwiseXor(const(values), zero)

    u8, i8 = BYTES
    results, expected = zip(
        matrix_case(extreme(u8, 13, 70), extreme(i8, 70, 37), u8(201), i8(0), at_run_time),
        convolution_case(extreme(u8, 1, 8, 5, 7), extreme(u8, 9, 8, 3, 3), u8(0), u8(99), at_run_time, pads=[1] * 4),
        convolution_case(extreme(u8, 1, 8, 5), extreme(i8, 32, 4, 2), u8(5), i8(0), at_run_time, group=2),
        strict=True,
    )
    built = build(results, 22, 5)
    built.declare_outputs(expected)
    onnx.save(built.model, tmp_path / "model.onnx")
    assert instruction in execute("onnx-compile", "model.onnx", "--cpu", cpu, "--emit", "asm", cwd=tmp_path).stdout

    execute("onnx-compile", "model.onnx", "--cpu", cpu, cwd=tmp_path)
    target = "--target=" + ("aarch64" if emulator is ARM else "x86_64") + "-linux-gnu"
    client = Path(__file__).with_name("print_sums.c")
    execute("clang-22", "-std=gnu23", target, "-I.", client, "./model.so", "-fuse-ld=lld", "-o", "client", cwd=tmp_path)
    lines = execute(*emulator, "./client", cwd=tmp_path).stdout.splitlines()
    assert [list(map(int, line.split())) for line in lines] == [sums.ravel().tolist() for sums in expected]


# The scales below are powers of two, so floats compute these graphs without rounding, and must agree to the last bit.


def activation(dtype, *shape, zero=3):
    return op.DequantizeLinear(extreme(dtype, *shape), const(np.float32(2**-5)), const(dtype(zero)))


def weights(dtype, *shape, axis=0):
    scales = (2.0 ** integers(-9, -7, shape[axis])).astype(np.float32)
    zeros = np.zeros(shape[axis], dtype) if dtype == np.int8 else integers(120, 136, shape[axis], dtype=dtype)
    return op.DequantizeLinear(const(extreme(dtype, *shape)), const(scales), const(zeros), axis=axis)


def bias(count):
    return op.DequantizeLinear(const(integers(-999, 999, count, dtype=np.int32)), const(np.float32(2**-8)))


def requantized(x, zero, scale=2**-3):
    parameters = const(np.float32(scale)), const(zero)
    return op.DequantizeLinear(op.QuantizeLinear(x, *parameters), *parameters)


def residual_block(left, right):
    stem = op.Conv(activation(left, 1, 3, 13, 13), weights(right, 16, 3, 3, 3), bias(16), pads=[1] * 4)
    pooled = op.MaxPool(requantized(op.Relu(stem), left(0)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = requantized(pooled, left(0))
    shortcut = requantized(op.Conv(x, weights(right, 20, 16, 1, 1)), left(121), 0.5)
    branch = requantized(op.Conv(x, weights(right, 20, 16, 3, 3), bias(20), pads=[1] * 4), left(64), 1)
    return requantized(op.Add(branch, shortcut), left(1), 1)


@pytest.mark.parametrize(("left", "right"), PAIRS)
def test_dequantized_operators(left, right):
    check(
        residual_block(left, right),
        op.Conv(activation(left, 2, 6, 9), weights(right, 6, 1, 3), const(np.float32(range(6))), group=6),
        op.Conv(activation(left, 1, 4, 9), weights(right, 4, 4, 3, axis=1)),
        op.MatMul(activation(left, 2, 5, 23), weights(right, 23, 18, axis=-1)),
        op.MatMul(activation(left, 5, 18), weights(right, 18, 18, axis=0)),
        requantized(op.MatMul(activation(left, 2, 5, 12), activation(right, 2, 12, 9, zero=7)), left(99), 2),
        op.Gemm(activation(left, 3, 21), weights(right, 10, 21), bias(10), transB=1, alpha=0.5, beta=2.0),
        op.Gemm(activation(left, 3, 10), weights(right, 10, 10), None),
        requantized(activation(left, 40), left(4), 2**-5),
        rtol=0,
        atol=0,
    )


def test_only_bytes_are_stored_between_quantized_operators(tmp_path):
    shared = residual_block(np.uint8, np.int8)
    gate = requantized(op.GlobalMaxPool(shared), np.uint8(0))
    built = build([op.QuantizeLinear(op.Mul(shared, gate), const(np.float32(4)))], 22, 5)
    built.declare_outputs([np.zeros((1, 20, 7, 7), np.uint8)])
    onnx.save(built.model, tmp_path / "model.onnx")
    kernels = execute(
        "onnx-compile", "model.onnx", "--cpu=cascadelake", "--emit", "scheduled", cwd=tmp_path
    ).stdout.splitlines()
    assert sum("packed" in kernel for kernel in kernels) == 3
    assert all(" u8[" in kernel for kernel in kernels if "[1, 20, 1, 1]" not in kernel)


def test_quantize_rounds_halves_to_even_before_adding_the_zero_point():
    x = np.float32([*np.arange(-300, 300, 0.5), 1e9, -1e9, 3e38, np.inf, -np.inf])
    zeros = [np.uint8(0), np.uint8(127), np.int8(-3), np.uint16(65535), np.int16(-32767)]
    expected = [np.clip(np.rint(x) + z, np.iinfo(z).min, np.iinfo(z).max).astype(z.dtype) for z in zeros]
    check(*[op.QuantizeLinear(x, np.ones((), np.float32), np.asarray(z)) for z in zeros], expected=expected)


def test_dynamic_quantization_finds_the_range():
    samples = [normal(3, 5, 131), uniform(1, 2, 70), uniform(-9, -1, 4, 3), np.zeros((2, 20), np.float32), normal()]
    samples.append(normal(2, 19, 3, 5))
    check(*[op.DynamicQuantizeLinear(np.asarray(x), outputs=3) for x in samples])
