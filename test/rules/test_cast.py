"""Conversions between element types, and quantization."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

from support.differential import build, check, check_fails, const, integers, normal, op, run, uniform

FLOAT8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]


def code_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def every_value(dtype):
    return np.arange(1 << ml_dtypes.finfo(dtype).bits, dtype=np.uint8).view(dtype)


def check_exactly(results, expected, **options):
    check(results, expected=expected, opset=25, rtol=0, atol=0, **options)


@pytest.mark.parametrize("name", [*FLOAT8, "float4_e2m1fn"])
def test_narrow_floats(name):
    dtype = getattr(ml_dtypes, name)
    values = every_value(dtype).astype(np.float32)
    finite = np.unique(values[np.isfinite(values)])
    ties = (finite[1:] + finite[:-1]) / 2
    x = np.concatenate([finite, ties, np.nextafter(ties, 1e9), np.nextafter(ties, -1e9), finite * 1.1, [np.inf, -1e30]])
    x = x.astype(np.float32)
    to = code_of(dtype)
    results = [op.Cast(every_value(dtype), to=TensorProto.FLOAT), op.Cast(x, to=to), op.Cast(x, to=to, saturate=0)]
    check_exactly(results, [values, np.clip(x, finite[0], finite[-1]).astype(dtype), x.astype(dtype)])


def test_powers_of_two():
    x = np.array([0, 1e-40, 2.0**-127, 1.25 * 2.0**-127, 1, 1.25, 1.5, 3e38, np.inf, np.nan], np.float32)
    codes = {
        ("up", 1): [0, 0, 0, 1, 127, 128, 128, 254, 254, 255],
        ("down", 1): [0, 0, 0, 0, 127, 127, 127, 254, 254, 255],
        ("nearest", 0): [255, 255, 0, 0, 127, 127, 128, 255, 255, 255],
    }
    check_exactly(
        [op.Cast(x, to=TensorProto.FLOAT8E8M0, round_mode=mode, saturate=saturate) for mode, saturate in codes],
        [np.array(row, np.uint8).view(ml_dtypes.float8_e8m0fnu) for row in codes.values()],
    )


def test_doubles_round_once():
    x = np.array([1 + 2.0**-11 + 2.0**-40, 1 + 2.0**-11, -1e300, 1e-300, np.inf, np.nan])
    expected = np.array([1 + 2.0**-10, 1, -np.inf, 0, np.inf, np.nan], np.float16)
    check_exactly([op.Cast(x, to=TensorProto.FLOAT16)], [expected])


def test_ordinary_types():
    types = [np.bool_, np.int8, np.uint16, np.int32, np.uint64, np.float16, np.float32, np.float64]
    sources = [uniform(0, 100, 21), integers(-70000, 70000, 21), integers(0, 2, 21, dtype=np.bool_)]
    check([op.Cast(x, to=code_of(dtype)) for x in sources for dtype in types], rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_as_text(dtype):
    edges = [0.0, -0.0, 1e-4, 9.5e-5, 1e14, 1e15, 1200.0, 0.25, np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal]
    x = np.concatenate([edges, normal(500) * 10.0 ** integers(-12, 12, 500)]).astype(dtype)
    shortest = [float(np.format_float_scientific(value)) for value in x]
    counts = [len(np.format_float_scientific(abs(value)).partition("e")[0]) - 1 for value in x]
    expected = [
        f"{value:.{count if dtype == np.float64 and (count > 15 or 0 < value < 1e-308) else 15}g}"
        for value, count in zip(shortest, counts)
    ]
    text = op.Cast(x, to=TensorProto.STRING)
    check(text, op.CastLike(text, x), expected=[np.array(expected, object), x], rtol=0, atol=0, modes=["static"])


def test_strings():
    text = np.array(["3.5", "-1E2", "+inf", "-INF", "nan"], object)
    numbers = np.array([3.5, -100, np.inf, -np.inf, np.nan], np.float32)
    big = np.array([2**62 + 1, -3])
    big_text = big.astype(str).astype(object)
    cases = [
        (text, numbers),
        (text, numbers.astype(np.float16)),
        (text, numbers.astype(ml_dtypes.float8_e5m2)),
        (numbers, np.array(["3.5", "-100", "INF", "-INF", "NaN"], object)),
        (big, big_text),
        (big_text, big),
        (np.array([-8, 7], ml_dtypes.int4), np.array(["-8", "7"], object)),
    ]
    check_exactly([op.Cast(x, to=code_of(y.dtype), saturate=0) for x, y in cases], [y for _, y in cases])


def test_type_named_by_text():
    x = normal(3)
    check(op.Cast(x, to="DOUBLE"), opset=1, expected=[x.astype(np.float64)])
    check_fails(op.Cast(x, to="REAL"), opset=1, match="REAL is not the name of a type")


def test_bit_cast_keeps_every_pattern():
    bits = np.arange(1 << 16, dtype=np.uint16)
    halves = [bits.view(np.float16), bits.view(ml_dtypes.bfloat16)]
    check([op.BitCast(x, to=TensorProto.UINT16) for x in halves], opset=26, expected=[bits, bits])


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16])
def test_quantization_granularity(dtype):
    x, results = normal(3, 7, 4) * 100, []
    for shape, attributes in [((), {}), ((1,), {}), ((4,), {"axis": -1}), ((3, 3, 4), {"block_size": 3})]:
        scale, zero_point = uniform(0.5, 2, *shape), integers(0, 50, *shape, dtype=dtype)
        y = op.QuantizeLinear(x, scale, zero_point, **attributes)
        results += [y, op.DequantizeLinear(y, scale, const(zero_point), **attributes)]
    check(results, opset=21)


def test_dynamic_quantization():
    inputs = [normal(5, 9), uniform(1, 2, 33), uniform(-2, -1, 4), np.zeros(3, np.float32)]
    check(*(op.DynamicQuantizeLinear(x, outputs=3) for x in inputs))


@pytest.mark.parametrize("word", [TensorProto.UINT8, TensorProto.UINT32])
def test_unpacking_undoes_packing(word):
    schemes = [
        (8, {"bits": 3}),
        (256, {"bits": 8}),
        (3, {"radix": 3, "group_size": 5}),
        (7, {"radix": 7, "group_size": 22}),
    ]
    codes = [integers(0, radix, 2, 47, 3, dtype=np.uint8) for radix, _ in schemes]
    results = [
        op.Unpack(op.Pack(x, axis=1, output_type=word, **scheme), 47, axis=1, **scheme)
        for x, (_, scheme) in zip(codes, schemes)
    ]
    np.testing.assert_array_equal(run(build(results, 29, 5), "static"), codes)
