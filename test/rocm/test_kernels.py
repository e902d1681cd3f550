"""The code objects of each architecture, and the kernels that only this target has."""

from functools import partial

import numpy as np
import onnx
import pytest
from ml_dtypes import bfloat16

from support import differential
from support.code_objects import ARCHITECTURES, compile_kernels
from support.command import execute, parse_model
from support.differential import const, integers, op, rng

check = partial(differential.check, target="rocm", modes=("static", "unknown"), rtol=0, atol=0)

LAYER = """g ({0}[2048, 256] x, {0}[256, 1024] w) => ({0}[2048, 1024] y) {{ t = MatMul(x, w) y = Softmax(t) }}"""


def save(folder, graph):
    onnx.save(parse_model(graph), folder / "model.onnx")
    return folder / "model.onnx"


@pytest.mark.parametrize("architecture", [*ARCHITECTURES, "gfx1100:wave64", "gfx1151", "gfx950"])
def test_each_architecture(tmp_path, architecture):
    product, rows = compile_kernels(save(tmp_path, LAYER.format("float16")), architecture)
    wave = 32 if architecture in ("gfx1100", "gfx1151", "gfx1201") else 64
    assert (product.facts["wavefront_size"], rows.schedule) == (wave, f"rows {wave} along")
    assert product.spills == 0
    has_matrices = architecture in ("gfx1100", "gfx1151")
    assert bool(product.count(("v_wmma", "v_mfma"))) == has_matrices


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--arch=gfx1030"], "unknown architecture 'gfx1030' for the rocm target: use one or more of gfx908, "),
        (["--arch=gfx1100,"], "unknown architecture ''"),
        (["--arch=gfx942,gfx942"], "--arch names gfx942 twice"),
        (["--target=spirv", "--emit=hsaco", "-o", "out"], "--emit hsaco needs --target rocm"),
    ],
)
def test_bad_options(tmp_path, options, reason):
    model = save(tmp_path, LAYER.format("float"))
    assert reason in execute("onnx-compile", model, "--target=rocm", *options, cwd=tmp_path, status=1).stderr


def exact_product(left, right):
    """Sums of small integers are exact in f32, so only the result is rounded."""
    return (left.astype(np.float32) @ right.astype(np.float32)).astype(left.dtype)


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
def test_matrix_instructions(tmp_path, dtype):
    name = "bf16" if dtype is bfloat16 else "f16"
    [product, _] = compile_kernels(save(tmp_path, LAYER.format(np.dtype(dtype).name)), "gfx1100")
    assert product.count(f"v_wmma_f32_16x16x16_{name}") > 0

    numbers = partial(integers, -8, 9, dtype=dtype)
    a, b, c, d, e, f = (
        numbers(70, 52),
        numbers(36, 52),
        numbers(3, 33, 19),
        numbers(3, 19, 41),
        numbers(9, 40),
        numbers(9, 8),
    )
    check(
        op.Gemm(a, const(b), transB=1),
        op.MatMul(c, d),
        op.Gemm(e, f, transA=1),
        op.MatMul(a[:, :0], d[0, :0]),
        expected=[exact_product(a, b.T), exact_product(c, d), exact_product(e.T, f), np.zeros((70, 41), dtype)],
    )


@pytest.mark.parametrize(("rows", "columns"), [(1100, 1028), (4100, 130), (520, 520), (3000, 16), (12, 2100)])
def test_each_size_of_matrix_tile(rows, columns):
    left, right = integers(-8, 9, rows, 40, dtype=np.float16), integers(-8, 9, 40, columns, dtype=np.float16)
    check(op.MatMul(left, const(right)), expected=[exact_product(left, right)], modes=["static"])


def test_convolutions_use_matrix_instructions(tmp_path):
    graph = "g (float16[1, 8, 9, 9] x, float16[16, 8, 3, 3] w) => (float16[1, 16, 9, 9] y)"
    [kernel] = compile_kernels(save(tmp_path, graph + "{ y = Conv<pads = [1, 1, 1, 1]>(x, w) }"), "gfx1100")
    assert kernel.count("v_wmma") > 0

    numbers = partial(integers, -1, 2, dtype=np.float16)
    first = op.Relu(op.Conv(numbers(2, 3, 17, 13), const(numbers(16, 3, 3, 3)), const(numbers(16)), pads=[1, 1, 1, 1]))
    check(op.Conv(first, const(numbers(24, 8, 3, 3)), group=2, strides=[2, 1], pads=[1, 0, 0, 1]))


@pytest.mark.parametrize(("dtype", "bits"), [(np.float32, np.uint32), (np.float64, np.uint64)])
def test_division_and_roots_are_correctly_rounded_at_every_exponent(dtype, bits):
    x, y = rng.integers(0, np.iinfo(bits).max, (2, 100_000), dtype=bits).view(dtype)
    edges = np.array([0, -0.0, 1, np.inf, np.nan, np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal], dtype)
    x[:49], y[:49] = np.repeat(edges, 7), np.tile(edges, 7)
    with np.errstate(all="ignore"):
        check(op.Div(x, y), op.Sqrt(x), expected=[x / y, np.sqrt(x)], modes=["static"])
