"""The command line of onnx-compile, and the files that it writes."""

import os
import platform
import pty
import signal
import subprocess

import numpy as np
import onnx
import pytest

import onnxrule
from support.command import execute, parse_model

MODEL = "square (float[n] x) => (float[n] y) { y = Mul(x, x) }"


@pytest.fixture
def folder(tmp_path):
    onnx.save(parse_model(MODEL), tmp_path / "model.onnx")
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no model given"),
        (["missing\n.onnx"], "missing\\x0a.onnx"),
        (["model.onnx", "other.onnx"], "more than one model"),
        (["model.onnx", "--fast"], "unknown option '--fast'"),
        (["model.onnx", "-O3"], "unknown option '-O3'"),
        (["model.onnx", "--cpu"], "option '--cpu' needs a value"),
        (["model.onnx", "--cpu", "z80"], "unknown CPU 'z80'"),
        (["model.onnx", "--target", "cuda"], "use cpu, spirv or rocm"),
        (["model.onnx", "--emit", "c"], "unknown stage 'c'"),
        (["model.onnx", "--dim", "n"], "--dim takes NAME=SIZE"),
        (["model.onnx", "--dim", "n=-1"], "--dim takes NAME=SIZE"),
        (["model.onnx", "--dim", "n=1", "--dim", "n=2"], "two sizes"),
        (["model.onnx", "--dim", "batch=1"], "batch"),
        (["model.onnx", "--cpu", "x86-64,aarch64"], "must be of one architecture"),
        (["model.onnx", "--cpu", "portable", "--emit", "asm"], "several CPUs"),
        (["model.onnx", "--check", "-o", "model.a"], "needs a shared library"),
        (["model.onnx", "--depfile", "./model.so"], "would overwrite another output"),
        (["model.onnx", "--header", "model.onnx"], "would overwrite the model"),
        (["model.onnx", "--prefix", "a-b"], "must be a C identifier"),
        (["model.onnx", "-o", "model.onnx"], "would overwrite the model"),
        (["model.onnx", "-o", "out.h"], "is where the header goes"),
        (["model.onnx", "-o", "missing/out.so"], "cannot write 'missing/out.so'"),
        (["model.onnx", "-o", "."], "it is not a regular file"),
    ],
)
def test_a_fault_is_one_line_and_changes_no_file(folder, arguments, message):
    (folder / "model.so").write_text("earlier")
    before = contents(folder)
    (line,) = execute("onnx-compile", *arguments, cwd=folder, status=1).stderr.splitlines()
    assert line.startswith("onnx-compile: error: ")
    assert message in line
    assert contents(folder) == before


def test_a_failure_while_writing_keeps_the_earlier_library(folder):
    (folder / "model.so").write_text("earlier")
    (folder / "model.h").mkdir()
    execute("onnx-compile", "model.onnx", cwd=folder, status=1)
    assert (folder / "model.so").read_text() == "earlier"
    assert sorted(path.name for path in folder.iterdir()) == ["model.h", "model.onnx", "model.so"]


def test_a_signal_while_writing_keeps_the_earlier_library(folder):
    (folder / "model.so").write_text("earlier")
    execute("prlimit", "--fsize=1000", "--core=0", "onnx-compile", "model.onnx", cwd=folder, status=-signal.SIGXFSZ)
    assert (folder / "model.so").read_text() == "earlier"
    assert sorted(path.name for path in folder.iterdir()) == ["model.onnx", "model.so"]


def test_dims_and_prefix(folder):
    execute("onnx-compile", "model.onnx", "--dim=n=3", "--prefix=net", cwd=folder)
    header = (folder / "model.h").read_text()
    assert '"x": f32[3]' in header
    assert "net_run(" in header


@pytest.mark.parametrize(
    ("stage", "text"),
    [
        ("onnx", "onnx.Mul"),
        ("lowered", "kernel."),
        ("fused", "kernel."),
        ("scheduled", "map f32[n]"),
        ("loops", "arith.mulf"),
        ("llvm", "fmul"),
        ("asm", "vmulps"),
    ],
)
def test_emit(folder, stage, text):
    assert text in execute("onnx-compile", "model.onnx", "--cpu=x86-64-v3", "--emit", stage, cwd=folder).stdout
    assert list(contents(folder)) == ["model.onnx"]


def test_large_weights_are_aligned_and_survive_strip(folder):
    weights = np.arange(1_200_003, dtype=np.float32)
    model = parse_model("add (float x) => (float[n] y) { y = Add(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, folder / "model.onnx")
    execute("onnx-compile", "model.onnx", cwd=folder)
    segments = execute("llvm-readelf", "--segments", folder / "model.so").stdout.splitlines()
    assert [line.split() for line in segments if "LOAD" in line][-1][-2:] == ["R", "0x200000"]
    execute("llvm-strip", folder / "model.so")
    (result,) = onnxrule.InferenceSession(folder / "model.so").run(None, {"x": np.array(1, np.float32)})
    np.testing.assert_array_equal(result, weights + 1)


@pytest.mark.parametrize("cpu", ["native", "baseline"])
def test_half_conversions_with_and_without_instructions(folder, cpu):
    graph = """halves (float16[n] h, float[m] f, double[m] d) => (float[n] wide, float16[m] from_f, float16[m] from_d) {
        wide = Cast<to = 1>(h)  from_f = Cast<to = 10>(f)  from_d = Cast<to = 10>(d) }"""
    onnx.save(parse_model(graph), folder / "model.onnx")
    baseline = platform.machine().replace("_", "-")
    execute("onnx-compile", "model.onnx", "--cpu", baseline if cpu == "baseline" else cpu, cwd=folder)
    halves = np.arange(1 << 16).astype(np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        wide = halves.astype(np.float64)
        ties = (wide[1:] + wide[:-1]) / 2
        doubles = np.concatenate([wide, ties, ties * (1 + 1e-12), ties * (1 - 1e-7), [65520, 1e300, 1e-300]])
        floats = doubles.astype(np.float32)
        expected = [halves.astype(np.float32), floats.astype(np.float16), doubles.astype(np.float16)]
    results = onnxrule.InferenceSession(folder / "model.so").run(None, {"h": halves, "f": floats, "d": doubles})
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, wanted)


def test_check_accepts_a_match(folder):
    assert "matches ONNX Runtime" in execute("onnx-compile", "model.onnx", "--check", "--dim=n=5", cwd=folder).stdout


def test_check_names_the_node_that_differs(folder):
    graph = """noisy (float[9] x) => (float[9] y) {
        a = Mul(x, x)  b = Add(a, x)  noise = RandomUniformLike<seed = 1.0>(b)
        c = Add(a, a)  d = Add(noise, c)  y = Mul(d, d) }"""
    onnx.save(parse_model(graph), folder / "model.onnx")
    assert "starts at node 'noise'" in execute("onnx-compile", "model.onnx", "--check", cwd=folder, status=3).stderr


def test_output_through_a_symbolic_link(folder):
    (folder / "target.txt").write_text("earlier")
    (folder / "link.txt").symlink_to("target.txt")
    execute("onnx-compile", "model.onnx", "--emit", "fused", "-o", "link.txt", cwd=folder)
    assert (folder / "link.txt").is_symlink()
    assert "kernel.map" in (folder / "target.txt").read_text()


def test_the_summary(folder):
    done = execute("onnx-compile", "model.onnx", "--cpu=x86-64-v3", cwd=folder)
    heading, *rows = (" ".join(line.split()) for line in done.stdout.splitlines())
    assert heading.startswith("wrote model.so and model.h in ")
    assert rows[:4] == ["for x86-64-v3", "inputs x: f32[n]", "outputs y: f32[n]", "kernels 1"]
    assert rows[4:] == [
        "arena 0 bytes",
        f"size {(folder / 'model.so').stat().st_size / 1000:.1f} kB, with 0 bytes of weights",
    ]
    assert done.stderr == ""
    assert execute("onnx-compile", "model.onnx", "-q", cwd=folder).stdout == ""


def on_a_terminal(folder, *arguments, **variables):
    screen, terminal = pty.openpty()
    environment = {"PATH": os.environ["PATH"], "TERM": "xterm", **variables}
    subprocess.run(["onnx-compile", *arguments], cwd=folder, stdout=terminal, stderr=terminal, env=environment)
    os.write(terminal, b"end")
    text = b""
    while not text.endswith(b"end"):
        text += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    return text


def test_progress_and_colour_on_a_terminal(folder):
    assert b"\r\033[Klinking\r\033[Kwrote" in on_a_terminal(folder, "model.onnx")
    assert b"\033[1;31merror:" in on_a_terminal(folder, "missing.onnx")
    assert b"onnx-compile: error:" in on_a_terminal(folder, "missing.onnx", NO_COLOR="1")
    assert b"\033" not in on_a_terminal(folder, "missing.onnx", TERM="dumb")


@pytest.mark.parametrize("program", ["onnx-compile", "onnx-run"])
def test_help_and_version(program):
    assert "examples:" in execute(program, "--help").stdout
    assert execute(program, "--version").stdout == f"{program} {onnxrule.__version__}\n"


def test_one_error_lists_all_that_is_unsupported(folder):
    graph = """odd (float[1] x, complex64[1] z, bool flag) => (float[1] y) {
        [first] a = Frob(x)  b = Frob(a)  [third] c = Relu<slope = 1.0>(b)
        y = If(flag) <then_branch = yes () => (float[1] d) { [inner] d = Twiddle(c) },
                      else_branch = no () => (float[1] e) { e = Neg(c) }> }"""
    onnx.save(parse_model(graph), folder / "model.onnx")
    assert execute("onnx-compile", "model.onnx", cwd=folder, status=1).stderr.splitlines() == [
        "onnx-compile: error: the model uses 4 things that are not supported:",
        '  input "z": element type COMPLEX64 is not supported',
        '  node "first" and 1 more: no rule for operator Frob at opset 21',
        '  node "third": Relu has no attribute "slope" at this opset',
        '  node "inner": no rule for operator Twiddle at opset 21',
    ]
