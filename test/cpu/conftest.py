import platform

import onnx
import pytest

from support.command import execute
from support.differential import build
from support.peer import peer_session

# Every vector width that this machine is likely to run.
CPUS = ["native", "x86-64-v3", "x86-64-v2"] if platform.machine() == "x86_64" else ["native"]


@pytest.fixture(params=CPUS)
def cpu(request):
    return request.param


@pytest.fixture
def save(tmp_path):
    """Writes the model of some results, and gives its path, its feed and ONNX Runtime's outputs."""

    def write(*results, opset=22):
        built = build(results, opset, 5)
        expected = peer_session(built.model.SerializeToString(), optimize=False).run(None, built.feed)
        built.declare_outputs(expected)
        onnx.save(built.model, tmp_path / "model.onnx")
        return tmp_path / "model.onnx", built.feed, expected

    return write


@pytest.fixture
def schedule(save):
    """The lines that describe the kernels of some results, for one fixed CPU."""

    def describe(*results, opset=22):
        path, _, _ = save(*results, opset=opset)
        return execute("onnx-compile", path, "--cpu=znver4", "--emit=scheduled").stdout.splitlines()

    return describe
