"""Choosing a device, and what happens when there is none, or it fails."""

import ctypes as c
import os

import numpy as np
import onnx
import pytest

import onnxrule
from support.command import execute, parse_model
from support.emulator import hip

RUN = ("onnx-run", "model.so", "--input", "x=x.npy")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("devices")
    onnx.save(parse_model("g (float[n] x) => (float[n] y) { y = Neg(x) }"), folder / "model.onnx")
    execute("onnx-compile", "model.onnx", "--target=rocm", "--arch=gfx942,gfx1100", cwd=folder)
    np.save(folder / "x.npy", np.ones(1 << 18, np.float32))
    return folder


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("DEVICES", "", "HIP finds no AMD GPU"),
        ("DEVICES", "gfx90a:sramecc+:xnack-", "it is a gfx90a, and the model was compiled with --arch gfx942,gfx1100"),
        ("DEVICES", "gfx942:sramecc+:xnack-", "cannot load the kernels: the emulator runs only code for gfx1100"),
        ("BYTES", "1000000", "bytes of device memory: the device is out of memory"),
        ("STEPS", "3", "cannot run kernels on the device: kernel0"),
    ],
)
def test_faults_are_named(folder, monkeypatch, variable, value, message):
    monkeypatch.setenv(f"ONNXRULE_EMULATOR_{variable}", value)
    assert message in execute(*RUN, cwd=folder, status=1).stderr


@pytest.mark.skipif(os.path.exists("/opt/rocm"), reason="this machine has HIP")
def test_no_library(folder, monkeypatch):
    monkeypatch.delenv("LD_LIBRARY_PATH")
    assert "cannot load HIP" in execute(*RUN, cwd=folder, status=1).stderr
    assert "hip" not in execute("llvm-readelf", "--needed-libs", folder / "model.so").stdout


def test_a_library_that_lacks_a_function(folder, tmp_path, monkeypatch):
    execute("cc", "-shared", "-xc", os.devnull, "-o", tmp_path / "libamdhip64.so.7")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    assert "this HIP library lacks hip" in execute(*RUN, cwd=folder, status=1).stderr


def test_a_model_runs_again_after_memory_ran_out(folder, monkeypatch):
    session, x = onnxrule.InferenceSession(folder / "model.so"), np.ones(9, np.float32)
    with monkeypatch.context() as patch, pytest.raises(onnxrule.Error, match="out of memory"):
        patch.setenv("ONNXRULE_EMULATOR_BYTES", "0")
        session.run(None, {"x": x})
    np.testing.assert_array_equal(session.run(None, {"x": x})[0], -x)


def test_the_device_that_suits_is_used_and_the_callers_stays_current(folder, monkeypatch):
    monkeypatch.setenv("ONNXRULE_EMULATOR_DEVICES", "gfx1036 gfx1100")
    assert [bool(device.obstacle) for device in onnxrule.list_devices(folder / "model.so")] == [True, False]
    session, current = onnxrule.InferenceSession(folder / "model.so"), c.c_int(-1)
    assert session.run(None, {"x": np.float32([1, 2])})[0].tolist() == [-1, -2]
    hip("GetDevice", c.byref(current))
    assert current.value == 0
