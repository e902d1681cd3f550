"""Whole models on aarch64, under qemu."""

import pytest

from models.sources import tolerance_of, zoo_model
from support.command import execute
from support.compare import relative_error
from support.emulation import emulate
from support.peer import peer_session


@pytest.mark.packages
@pytest.mark.parametrize(
    ("name", "cpu", "precision"),
    [
        ("resnet18", "aarch64", "f32"),
        ("minilm", "aarch64", "f32"),
        ("minilm", "neoverse-v1", "bf16"),
        ("minilm_int8", "neoverse-n1", "f32"),
        ("minilm_int8", "neoverse-v1", "f32"),
    ],
)
def test_matches_onnx_runtime(tmp_path, name, cpu, precision):
    path, (feed, *_) = zoo_model(name)
    oracle, library = peer_session(path, optimize=False), tmp_path / "model.so"
    execute("onnx-compile", path, f"--cpu={cpu}", f"--precision={precision}", "-o", library)
    inputs = [feed[port.name] for port in oracle.get_inputs()]
    outputs, _ = emulate(library, inputs, "aarch64", {"aarch64": "cortex-a53", "neoverse-v1": "max"}.get(cpu, cpu))
    error = relative_error(outputs, oracle.run(None, feed))
    print(f"{name} for {cpu} in {precision}: relative error {error:.1e}")
    assert error < (2e-2 if precision == "bf16" else tolerance_of(name))
