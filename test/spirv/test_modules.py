"""`onnx-compile --emit spirv` writes kernels that Khronos's validator accepts, with the schedule that suits each."""

import re

import onnx
import pytest

from support.command import execute, parse_model

# Each has its ports, with N and M for the dims that may vary, its nodes, and the schedule of its last launch.
MODELS = {
    "map": ("(float[N, M] x, float[M] b) => (float[N, M] y)", "s = Add(x, b) e = Exp(s) y = Erf(e)", "map 1x4"),
    "softmax": ("(float[N, M] x) => (float[N, M] y)", "y = Softmax(x)", "rows 16 along"),
    "columns": ("(float[M, N] x) => (float[N] y)", "y = ReduceMax<axes = [0], keepdims = 0>(x)", "rows 16 across"),
    "matmul": ("(float[N, M] a, float[M, 24] b) => (float[N, 24] y)", "y = MatMul(a, b)", "tiled"),
    "conv": (
        "(float[1, 3, N, M] x, float[8, 3, 3, 3] w) => (float[1, 8, N, M] y)",
        "c = Conv<pads = [1, 1, 1, 1]>(x, w) y = Relu(c)",
        "tiled",
    ),
    "attention": (
        "(float[2, N, 16] q, float[2, 16, M] k, float[2, M, 16] v) => (float[2, N, 16] y)",
        "s = MatMul(q, k) w = Softmax(s) y = MatMul(w, v)",
        "attention",
    ),
    "gather": ("(float[M, 16] x, int64[N] i) => (float[N, 16] y)", "y = Gather(x, i)", "map 1x4"),
    "narrow_types": (
        "(bool[N, M] c, int8[N, M] a, float16[N, M] h) => (double[N, M] y)",
        "b = Cast<to = 10>(a) w = Where(c, b, h) y = Cast<to = 11>(w)",
        "map 1x4",
    ),
    "scatter": (
        "(float[M] x, int64[M] i, float[M] u, float[N] unused) => (float[M] y)",
        "y = ScatterElements(x, i, u)",
        "update",
    ),
}
STATIC = ("--dim=N=40", "--dim=M=100")


def emit(folder, ports, nodes, *options, status=0):
    model = parse_model(f"g {ports} {{ {nodes} }}")
    model.opset_import[0].version = 17
    onnx.save(model, folder / "model.onnx")
    command = ["onnx-compile", "model.onnx", "--target=spirv", "--emit=spirv", "-o", "out", *options]
    return execute(*command, cwd=folder, status=status)


def disassemble(folder):
    return [execute("spirv-dis", path).stdout for path in sorted(folder.glob("out/*.spv"))]


@pytest.mark.parametrize("options", [STATIC, (), ("-O0",), ("--arch=small",)], ids=["static", "dynamic", "O0", "small"])
@pytest.mark.parametrize("name", MODELS)
def test_kernels_are_valid(tmp_path, name, options):
    ports, nodes, schedule = MODELS[name]
    launches = emit(tmp_path, ports, nodes, *options).stdout.splitlines()
    assert {path.stem for path in tmp_path.glob("out/*")} == {line.split()[0] for line in launches}
    if options == STATIC:
        assert launches[-1].partition(" ")[2].startswith(schedule)
    for path in tmp_path.glob("out/*"):
        execute("spirv-val", "--target-env", "vulkan1.3", path)


@pytest.mark.parametrize(
    ("ports", "nodes"),
    [
        ("(float[N] x) => (float[N] y) <int64 axis = {0}>", "y = CumSum(x, axis)"),
        ("(bool[N, M] x) => (int64[2, K] y)", "y = NonZero(x)"),
        ("(float[N, 8] x, int64[M, 1] i, float[M, 8] u) => (float[N, 8] y)", "y = ScatterND(x, i, u)"),
        ("(float[N] x, int64[1] k) => (float[K] y)", "y, i = TopK(x, k)"),
        ("(float[N] x) => (float[1] y)", "y = ReduceSum(x)"),
    ],
)
def test_long_serial_work_is_shared_out_in_several_launches(tmp_path, ports, nodes):
    launches = emit(tmp_path, ports, nodes).stdout.splitlines()
    assert len(launches) > 1
    assert all(line.startswith("kernel") for line in launches)


def test_static_sizes_need_no_64_bit_arithmetic_but_on_addresses(tmp_path):
    emit(tmp_path, *MODELS["conv"][:2], *STATIC)
    [text] = disassemble(tmp_path)
    assert "OpLoad %v4float" in text
    assert set(re.findall(r"= (\w+) %ulong", text)) <= {"OpLoad", "OpUConvert", "OpIAdd", "OpTypeArray"}


def test_the_driver_may_not_change_float_results(tmp_path):
    emit(tmp_path, *MODELS["map"][:2])
    [text] = disassemble(tmp_path)
    assert "SignedZeroInfNanPreserve 32" in text
    assert text.count("NoContraction") == len(re.findall("OpFAdd|OpFSub|OpFMul|OpFDiv", text)) > 0


def test_equal_kernels_are_written_once(tmp_path):
    done = emit(tmp_path, "(float[9, 9] x, float[9, 9] w) => (float[9, 9] y)", "t = MatMul(x, w) y = MatMul(t, w)")
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["kernel0"] * 2
    assert len(disassemble(tmp_path)) == 1


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["-o", "-"], "name a folder with -o"),
        (["-o", "model.onnx"], "name a folder with -o"),
        (["--arch=gfx1100"], "unknown architecture 'gfx1100' for the spirv target"),
        (["--target=cpu"], "--emit spirv needs --target spirv"),
    ],
)
def test_bad_options(tmp_path, options, reason):
    assert reason in emit(tmp_path, *MODELS["map"][:2], *options, status=1).stderr
