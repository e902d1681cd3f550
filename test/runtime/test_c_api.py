"""The C API, as client.c uses it."""

import platform
from pathlib import Path

import onnx
import pytest

from support.command import execute, parse_model

AFFINE = "affine (float[n, 4] a, float[n, 4] b) => (float[n, 4] y) <float two = {2}> { t = Mul(a, two) y = Add(t, b) }"
PICK = "pick (int64 index) => (float y) <float[3] table = {10, 20, 30}> { y = Gather(table, index) }"
CLIENT = Path(__file__).with_name("client.c")
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]
C99 = ["cc", "-std=c99"]
CXX17 = ["c++", "-std=c++17", "-xc++"]

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates older x86-64 CPUs")


def build_client(folder, compiler=C99, cpu="native"):
    for name, graph in {"affine": AFFINE, "twin": AFFINE, "pick": PICK}.items():
        onnx.save(parse_model(graph), folder / f"{name}.onnx")
        execute("onnx-compile", f"{name}.onnx", "--cpu", cpu, cwd=folder)
    libraries = ["-xnone", "./affine.so", "./pick.so", "-lm", "-fuse-ld=lld"]
    execute(*compiler, *STRICT, "-I.", CLIENT, *libraries, "-o", "client", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    return build_client(tmp_path_factory.mktemp("native"))


@pytest.mark.parametrize(
    "check", ["two_models", "bad_inputs", "concurrent_callers", "unloading", "forking", "callbacks", "float_mode"]
)
def test_from_c(native, check):
    execute("./client", check, cwd=native)


def test_from_cxx(tmp_path):
    execute("./client", "two_models", cwd=build_client(tmp_path, CXX17))


def test_exports_only_its_api_and_needs_only_the_c_library(native):
    exports = execute("llvm-nm", "--dynamic", "--defined-only", "-j", native / "pick.so").stdout.split()
    functions = ["info", "create", "destroy", "run", "release", "pool_create", "pool_release"]
    functions += ["devices", "device_name", "download"]
    assert set(exports) == {"onnxrule_get_api", *(f"pick_{name}" for name in functions)}
    needed = execute("llvm-readelf", "--needed-libs", native / "pick.so").stdout
    assert needed.split()[2:-1] == ["libc.so.6"]
    assert (native / "pick.so").stat().st_size < 100_000


@on_x86
def test_runs_on_the_cpu_it_was_compiled_for_and_refuses_an_older_one(tmp_path):
    build_client(tmp_path, cpu="x86-64-v3")
    execute("qemu-x86_64", "-cpu", "Haswell", "./client", "two_models", cwd=tmp_path)
    refusal = execute("qemu-x86_64", "-cpu", "SandyBridge", "./client", "two_models", cwd=tmp_path, status=2).stdout
    assert "compiled for x86-64-v3, but this CPU lacks movbe, lzcnt, bmi, bmi2, fma, f16c, avx2;" in refusal


def test_aarch64(tmp_path):
    build_client(tmp_path, ["clang-22", "-std=c99", "--target=aarch64-linux-gnu"], cpu="neoverse-n1")
    qemu = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu"]
    for check in ["two_models", "unloading", "float_mode"]:
        execute(*qemu, "neoverse-n1", "./client", check, cwd=tmp_path)
    assert "dotprod" in execute(*qemu, "cortex-a53", "./client", "two_models", cwd=tmp_path, status=2).stdout


@pytest.mark.parametrize("stem", ["2 fast*", "timer", "onnxrule_api", "-é-"])
def test_names_stay_text(tmp_path, stem):
    names = ['*/ #error "comment"', "a\n#error line\\", "??/", "/* \u202e %s%n"]
    values = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [name]) for name in names]
    model = parse_model("empty () => () {}")
    model.graph.input.extend(values)
    model.graph.output.extend(values)
    onnx.save(model, tmp_path / "model.onnx")
    execute("onnx-compile", "model.onnx", "-o", f"./{stem}.so", cwd=tmp_path)
    (tmp_path / "user.c").write_text(f'#define _GNU_SOURCE 1\n#include <time.h>\n#include "{stem}.h"\n')
    for compiler in [C99, CXX17]:
        execute(*compiler, *STRICT, "-fsyntax-only", "user.c", cwd=tmp_path)
