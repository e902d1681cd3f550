"""Choosing a device, and what happens when there is none, or it fails."""

import os
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from support.command import execute, parse_model
from support.paths import ROOT

pytestmark = pytest.mark.usefixtures("vulkan")

GRAPHS = {
    "doubles": "g (double[n] x) => (double[n] y) { y = Neg(x) }",
    "sizes": "g (double[n] x) => (int64[1] y) { y = Shape(x) }",
}
RUN = ("onnx-run", "doubles.so", "--input", "x=x.npy")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("devices")
    for name, graph in GRAPHS.items():
        onnx.save(parse_model(graph), folder / f"{name}.onnx")
        execute("onnx-compile", f"{name}.onnx", "--target=spirv", cwd=folder)
    np.save(folder / "x.npy", np.ones(1 << 18))
    (folder / "faulty").mkdir()
    source = Path(__file__).with_name("faulty_loader.c")
    execute("cc", "-shared", "-fPIC", source, "-o", folder / "faulty/libvulkan.so.1")
    (folder / "broken").mkdir()
    (folder / "broken/libvulkan.so.1").write_text("not a library")
    return folder


@pytest.fixture
def inject(folder, monkeypatch):
    def inject(fault, loader="faulty"):
        monkeypatch.setenv("FAULT", fault)
        monkeypatch.setenv("REAL_LOADER", execute("cc", "-print-file-name=libvulkan.so.1").stdout.strip())
        monkeypatch.setenv("LD_LIBRARY_PATH", str(folder / loader), prepend=os.pathsep)

    return inject


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (
            "old lavapipe",
            "its driver is lavapipe of Mesa 22.3.6 (LLVM 15.0.6), and those before Mesa 26.1 may cut long",
        ),
        ("no doubles", "it lacks shaderFloat64"),
        ("lost device", "cannot run kernels on the device: the device was lost"),
        ("little memory", "bytes of device memory: the device is out of memory"),
    ],
)
def test_faults_are_named(folder, inject, fault, message):
    inject(fault)
    assert message in execute(*RUN, cwd=folder, status=1).stderr


def test_no_driver(folder, monkeypatch):
    monkeypatch.setenv("VK_ICD_FILENAMES", str(folder / "none.json"))
    assert "no Vulkan driver is installed" in execute(*RUN, cwd=folder, status=1).stderr


def test_only_a_model_with_kernels_needs_the_loader(folder, inject):
    inject("", loader="broken")
    assert "cannot load the Vulkan loader" in execute(*RUN, cwd=folder, status=1).stderr
    assert "262144" in execute("onnx-run", "sizes.so", "--input", "x=x.npy", cwd=folder).stdout


def test_a_real_gpu_is_preferred_unless_another_is_named(folder, inject):
    inject("two devices")
    listing = execute("onnx-run", "doubles.so", "--list-devices", cwd=folder).stdout
    assert listing == "0: Pretend CPU (software)\n1: Pretend GPU (discrete)\n"
    for choice, name in [([], "GPU"), (["--device=0"], "CPU"), (["--device=pretend c"], "CPU")]:
        assert f"on Pretend {name}: 1 launches" in execute(*RUN, "--bench", "--seconds=0", *choice, cwd=folder).stdout
    refusal = execute(*RUN, "--device=2", cwd=folder, status=1).stderr
    assert "no device is '2'; there is 0: Pretend CPU, 1: Pretend GPU" in refusal


def test_the_validation_layer_is_watching(folder, monkeypatch):
    monkeypatch.setenv("VK_KHRONOS_VALIDATION_REPORT_FLAGS", "info")
    monkeypatch.setenv("VK_KHRONOS_VALIDATION_DEBUG_ACTION", "VK_DBG_LAYER_ACTION_LOG_MSG")
    assert "ENABLE_SYNCHRONIZATION_VALIDATION" in execute(*RUN, cwd=folder).stdout


def test_the_library_needs_only_the_c_library(folder):
    assert "vulkan" not in execute("llvm-readelf", "--needed-libs", folder / "doubles.so").stdout


@pytest.mark.parametrize(("sign", "status", "verdict"), [(-1, 0, "matches"), (1, 1, "DIFFERS")])
def test_the_script_for_other_machines(folder, tmp_path, sign, status, verdict):
    (tmp_path / "test_data_set_0").mkdir()
    (tmp_path / "model.so").symlink_to(folder / "doubles.so")
    for name, array in {"input_0": np.arange(1.0, 6), "output_0": sign * np.arange(1.0, 6)}.items():
        (tmp_path / f"test_data_set_0/{name}.pb").write_bytes(numpy_helper.from_array(array).SerializeToString())
    script = [sys.executable, "-I", "-S", ROOT / "runtime/check_models.py", "--seconds=0", tmp_path]
    assert f" {verdict} " in execute(*script, status=status).stdout
