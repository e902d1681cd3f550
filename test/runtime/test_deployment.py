"""Libraries for other machines: other CPUs, static linking, and a root with nothing in it."""

import os
import platform
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxrule
from support.command import execute, parse_model
from support.compare import relative_error
from support.decoder import save_decoder
from support.differential import build, const, integers, normal, op
from support.emulation import build_runner, emulate, read_tensors, write_tensors
from support.expressions import microsoft
from support.layers import attention, conv, linear
from support.paths import ROOT
from support.peer import peer_session

HERE = Path(__file__).parent


def save(folder, *results):
    """Gives the model's path, its inputs and ONNX Runtime's outputs."""
    built = build(results, 22, 5)
    expected = peer_session(built.model.SerializeToString(), optimize=False).run(None, built.feed)
    built.declare_outputs(expected)
    onnx.save(built.model, folder / "model.onnx")
    return folder / "model.onnx", list(built.feed.values()), expected


def floats():
    image = op.Relu(conv(normal(1, 16, 9, 10), 16, 34, 3, 3))
    return conv(image, 34, 20, 1, 1), op.Tanh(linear(normal(7, 301), 301, 50)), linear(normal(64), 64, 99)


def byte_products():
    """Of each signedness, with zero points, and with sizes that fill neither a vector nor a dot product."""
    for rows, left, right in [
        (7, np.uint8, np.int8),
        (1, np.uint8, np.int8),
        (5, np.int8, np.int8),
        (5, np.uint8, np.uint8),
    ]:
        # ONNX Runtime's sums of pairs saturate on some CPUs, unless the weights have only 7 bits.
        weights = integers(0, 64, 67, 21) - (32 if right == np.int8 else 0)
        operands = integers(0, 256, rows, 67, dtype=left), const(weights.astype(right))
        yield op.MatMulInteger(*operands, const(left(3)), const(right(1)))
    filters = const(integers(-64, 64, 10, 6, 3, 3, dtype=np.int8))
    yield op.ConvInteger(integers(0, 256, 1, 6, 7, 9, dtype=np.uint8), filters, const(np.uint8(9)), pads=[1] * 4)


def assembly(path, *options):
    return execute("onnx-compile", path, "--emit=asm", *options).stdout


@pytest.mark.parametrize(
    ("architecture", "choices"),
    [
        ("x86_64", {"Haswell": "x86-64-v3", "qemu64": "x86-64"}),
        ("aarch64", {"max": "neoverse-v1", "neoverse-n1": "neoverse-n1", "cortex-a53": "aarch64"}),
    ],
)
def test_a_portable_library_picks_the_best_code(tmp_path, architecture, choices):
    heads = [normal(1, 2, 19, 24) for _ in range(3)]
    path, inputs, expected = save(tmp_path, *floats(), attention(*heads), *byte_products())
    execute("onnx-compile", path, "--cpu", "portable-" + architecture.replace("_", "-"))
    for cpu, choice in choices.items():
        outputs, chosen = emulate(path.with_suffix(".so"), inputs, architecture, cpu)
        assert chosen == choice
        for ours, theirs in zip(outputs, expected, strict=True):
            assert relative_error([ours], [theirs]) <= (1e-5 if theirs.dtype == np.float32 else 0)


def test_cpus_share_the_weights_that_they_store_alike(tmp_path):
    table = normal(1000, 256)
    path, (indices,), expected = save(tmp_path, op.Gather(const(table), integers(0, 1000, 5)))
    execute("onnx-compile", path, "--cpu=portable")
    assert path.with_suffix(".so").stat().st_size < 1.2 * table.nbytes
    session = onnxrule.InferenceSession(path.with_suffix(".so"))
    assert relative_error(session.run(None, {session.get_inputs()[0].name: indices}), expected) == 0


def test_arm_dot_products_are_used(tmp_path):
    path, _, _ = save(tmp_path, *byte_products())
    assert "\tsdot\t" in assembly(path, "--cpu=neoverse-n1")
    assert "\tusdot\t" in assembly(path, "--cpu=neoverse-v1")


@pytest.mark.parametrize(
    ("cpu", "instruction"),
    [("neoverse-n1", "sdot"), ("neoverse-v1", "usdot"), ("znver4", "vpdpbusd"), ("skylake-avx512", "vpmaddubsw")],
)
def test_codes_of_four_bits_use_dot_products(tmp_path, cpu, instruction):
    x = integers(-127, 128, 3, 64).astype(np.float32)
    x[:, ::32] = 127
    weights = const(integers(0, 256, 40, 2, 16, dtype=np.uint8)), const(normal(80))
    product = microsoft.MatMulNBits(x, *weights, K=64, N=40, block_size=32, accuracy_level=4)
    path, inputs, expected = save(tmp_path, product)
    assert f"\t{instruction}\t" in assembly(path, f"--cpu={cpu}")
    if cpu.startswith("neoverse"):  # qemu has no AVX-512
        execute("onnx-compile", path, f"--cpu={cpu}")
        assert relative_error(emulate(path.with_suffix(".so"), inputs, "aarch64", "max")[0], expected) < 1e-5


@pytest.mark.parametrize("cpu", ["neoverse-v1", "neoverse-n1"])
def test_bf16_on_arm(tmp_path, cpu):
    path, inputs, expected = save(tmp_path, *floats())
    options = f"--cpu={cpu}", "--precision=bf16"
    assert ("\tbfdot\t" in assembly(path, *options)) == (cpu == "neoverse-v1")
    execute("onnx-compile", path, *options)
    outputs, _ = emulate(path.with_suffix(".so"), inputs, "aarch64", "max")
    assert all(1e-4 < relative_error([ours], [theirs]) < 6e-3 for ours, theirs in zip(outputs, expected, strict=True))


def test_runs_in_a_root_that_holds_only_the_c_library(tmp_path):
    path, inputs, expected = save(tmp_path, *floats())
    root = tmp_path / "root"
    root.mkdir()
    runner = build_runner(root, platform.machine())
    for library in re.findall(r"/\S+/(?:libc\.so|ld-linux)\S+", execute("ldd", runner).stdout):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    execute("onnx-compile", path, "-o", root / "model.so")
    write_tensors(root / "inputs", inputs)
    as_root = [] if os.geteuid() == 0 else ["unshare", "--map-root-user"]
    execute(*as_root, "/usr/sbin/chroot", root, f"/{runner.name}", "/model.so", "/inputs", "/outputs")
    assert relative_error(read_tensors(root / "outputs"), expected) < 1e-5


@pytest.mark.parametrize("suffix", [".so", ".a", ".o"])
def test_the_bytes_do_not_depend_on_the_folder_or_the_threads(tmp_path, suffix):
    path, _, _ = save(tmp_path, *floats(), attention(*(normal(1, 2, 19, 24) for _ in range(3))))
    elsewhere = tmp_path / "a longer name"
    elsewhere.mkdir()
    shutil.copy(path, elsewhere)
    execute("onnx-compile", path, "-o", path.with_suffix(suffix))
    one_cpu = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
    execute(*one_cpu, "onnx-compile", "model.onnx", "-o", f"model{suffix}", cwd=elsewhere)
    for name in (f"model{suffix}", "model.h"):
        assert (tmp_path / name).read_bytes() == (elsewhere / name).read_bytes()


@pytest.mark.parametrize("linker", [["-fuse-ld=bfd"], ["-fuse-ld=lld", "-static"]], ids=["bfd", "lld-static"])
def test_static_models_link_into_one_program(tmp_path, linker):
    save_decoder(tmp_path / "decoder.onnx")
    graph = "scale (float[n] x) => (float[n] y) <float factor = {3}> { y = Mul(x, factor) }"
    onnx.save(parse_model(graph), tmp_path / "scale.onnx")
    execute("onnx-compile", "decoder.onnx", "--growing-cache", "-o", "decoder.a", cwd=tmp_path)
    execute("onnx-compile", "scale.onnx", "--overridable=factor", "--cpu=portable", "-o", "scale.o", cwd=tmp_path)
    names = execute("llvm-nm", "--extern-only", "--defined-only", "-j", tmp_path / "scale.o").stdout.split()
    assert all(name.startswith("scale_") for name in names)
    command = [
        "cc",
        "-I.",
        HERE / "static_client.c",
        "scale.o",
        "decoder.a",
        "-lm",
        "-Wl,--fatal-warnings",
        *linker,
    ]
    execute(*command, cwd=tmp_path)
    execute("./a.out", cwd=tmp_path)


def test_a_static_program_can_hold_the_libraries_of_host_primitives(tmp_path):
    graph = 'g (string[n] x) => (bool[n] y) { y = RegexFullMatch<pattern = "a+">(x) }'
    onnx.save(parse_model(graph), tmp_path / "text.onnx")
    execute("onnx-compile", "text.onnx", "-o", "text.o", cwd=tmp_path)
    (tmp_path / "main.c").write_text("""#include "text.h"
        int main(void) {
          onnxrule_model *model;
          onnxrule_value y, x = {0, ONNXRULE_STRING, 1, (int64_t[]){1}, &(onnxrule_string){"aa", 2}};
          return text_create(0, &model, 0) || text_run(model, &x, 1, &y, 1, 0, 0) || !*(char *)y.data;
        }""")
    execute("cc", "-static", "main.c", "text.o", "-lm", cwd=tmp_path)
    execute("./a.out", cwd=tmp_path)


def test_a_library_of_another_format_is_refused(tmp_path):
    source = '#include "runtime/include/onnxrule.h"\n'
    source += "const onnxrule_api *onnxrule_get_api(void) { static onnxrule_api api = {1}; return &api; }"
    (tmp_path / "old.c").write_text(source)
    execute("cc", "-shared", "-fPIC", f"-I{ROOT}", "old.c", "-o", "old.so", cwd=tmp_path)
    with pytest.raises(onnxrule.LoadError, match="another version of onnx-compile"):
        onnxrule.InferenceSession(tmp_path / "old.so")
