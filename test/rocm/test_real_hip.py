"""The runtime against AMD's own headers and library, on a machine that need have no GPU."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.command import execute, parse_model
from support.paths import CACHE, ROOT

pytestmark = pytest.mark.rocm


@pytest.fixture(scope="module")
def libraries():
    folder = CACHE / "hip"
    if not (folder / "lib/libamdhip64.so").exists():
        command = ["micromamba", "create", "-qy", "-p", folder, "--override-channels", "-c", "conda-forge"]
        subprocess.run([*command, "hip-runtime-amd=6.3.3"], check=True)
    return folder / "lib"


def test_declarations_match_the_headers(tmp_path):
    # Unpacked, since installing them would put another HIP library on the path.
    execute("apt-get", "download", "libamdhip64-dev", cwd=tmp_path)
    execute("dpkg", "--extract", *tmp_path.glob("*.deb"), tmp_path)
    source = Path(__file__).with_name("headers.cpp.in")
    # Some constants are pointers, which only Clang folds in a static_assert.
    execute(
        "clang++-22", "-std=c++23", "-fsyntax-only", "-isystem", tmp_path / "usr/include", "-I", ROOT, "-xc++", source
    )


@pytest.mark.skipif(os.path.exists("/dev/kfd"), reason="this machine has an AMD GPU")
def test_every_symbol_resolves_and_no_device_is_named(tmp_path, libraries, monkeypatch):
    onnx.save(parse_model("g (float[n] x) => (float[n] y) { y = Neg(x) }"), tmp_path / "model.onnx")
    execute("onnx-compile", "model.onnx", "--target=rocm", cwd=tmp_path)
    np.save(tmp_path / "x.npy", np.ones(4, np.float32))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(libraries))
    # HIP is asked for its devices only once all symbols are found.
    failure = execute("onnx-run", "model.so", "--input", "x=x.npy", cwd=tmp_path, status=1).stderr
    assert "cannot list the devices: HIP finds no AMD GPU" in failure
