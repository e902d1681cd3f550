"""`onnx-compile --emit spirv` writes kernels that Khronos's validator accepts."""

import re

import onnx
import pytest

from support.command import execute, parse_model

# Each has its inputs and output, with N and M for the dims that may vary, and its nodes.
MODELS = {
    "map": ("(float[N, M] x, float[M] b) => (float[N, M] y)", "s = Add(x, b) e = Exp(s) y = Erf(e)"),
    "softmax": ("(float[N, M] x) => (float[N, M] y)", "y = Softmax(x)"),
    "layer_norm": ("(float[N, M] x, float[M] s, float[M] b) => (float[N, M] y)", "y = LayerNormalization(x, s, b)"),
    "matmul": ("(float[N, M] a, float[M, 24] b) => (float[N, 24] y)", "y = MatMul(a, b)"),
    "conv": (
        "(float[1, 3, N, M] x, float[8, 3, 3, 3] w) => (float[1, 8, N, M] y)",
        "c = Conv<pads = [1, 1, 1, 1]>(x, w) y = Relu(c)",
    ),
    "gather": ("(float[M, 16] x, int64[N] i) => (float[N, 16] y)", "y = Gather(x, i)"),
    "narrow_types": (
        "(bool[N] c, int8[N] a, float16[N] h) => (double[N] y)",
        "b = Cast<to = 10>(a) w = Where(c, b, h) y = Cast<to = 11>(w)",
    ),
}
STATIC = ("--dim=N=20", "--dim=M=50")


def emit(folder, ports, nodes, *options, status=0):
    onnx.save(parse_model(f"g {ports} {{ {nodes} }}"), folder / "model.onnx")
    return execute("onnx-compile", "model.onnx", "--emit=spirv", "-o", "out", *options, cwd=folder, status=status)


def disassemble(folder):
    return [execute("spirv-dis", path).stdout for path in sorted(folder.glob("out/*.spv"))]


@pytest.mark.parametrize("options", [STATIC, (), ("-O0",)], ids=["static", "dynamic", "O0"])
@pytest.mark.parametrize("name", MODELS)
def test_kernels_are_valid(tmp_path, name, options):
    ports, nodes = MODELS[name]
    listing = emit(tmp_path, ports, nodes, *[option for option in options if "M=" not in option or "M" in ports]).stdout
    files = list(tmp_path.glob("out/*"))
    assert files
    assert {path.name for path in files} == {line.split()[0] for line in listing.splitlines()}
    assert bool(re.search(r"scalars \[\w", listing)) == (options != STATIC)
    for path in files:
        execute("spirv-val", "--target-env", "vulkan1.2", path)


@pytest.mark.parametrize(
    ("name", "invocations"),
    [("map", 1000), ("softmax", 20), ("layer_norm", 20), ("matmul", 480), ("conv", 8000), ("gather", 320)],
)
def test_an_invocation_takes_an_element_or_a_row(tmp_path, name, invocations):
    assert f" invocations {invocations} " in emit(tmp_path, *MODELS[name], *STATIC).stdout.splitlines()[-1]


@pytest.mark.parametrize(("name", "is_checked"), [("gather", True), ("matmul", False)])
def test_a_check_sets_the_status(tmp_path, name, is_checked):
    emit(tmp_path, *MODELS[name])
    assert any("OpAtomicOr" in text for text in disassemble(tmp_path)) == is_checked


def test_the_driver_may_not_change_float_results(tmp_path):
    emit(tmp_path, *MODELS["map"])
    [text] = disassemble(tmp_path)
    assert "SignedZeroInfNanPreserve 32" in text
    assert text.count("NoContraction") == len(re.findall("OpFAdd|OpFSub", text)) > 0


def test_equal_kernels_are_written_once(tmp_path):
    done = emit(tmp_path, "(float[9, 9] x, float[9, 9] w) => (float[9, 9] y)", "t = MatMul(x, w) y = MatMul(t, w)")
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["kernel0.spv"] * 2
    assert len(disassemble(tmp_path)) == 1


@pytest.mark.parametrize(
    ("ports", "nodes", "reason"),
    [
        ("(float[50] x, int64[1] k) => (float[?] y, int64[?] i)", "y, i = TopK(x, k)", "sorts"),
        ("(float[50] x, int64[9] i, float[9] u) => (float[50] y)", "y = ScatterElements(x, i, u)", "in place"),
        ("(string[50] x) => (string[50] y)", "y = StringConcat(x, x)", "strings"),
    ],
)
def test_unsupported_work_is_refused(tmp_path, ports, nodes, reason):
    assert f"{reason}, which GPU kernels cannot do yet" in emit(tmp_path, ports, nodes, status=1).stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("output", ["-", "model.onnx"])
def test_the_output_must_be_a_folder(tmp_path, output):
    assert "name a folder with -o" in emit(tmp_path, *MODELS["map"], "-o", output, status=1).stderr
