"""Real models: run on the emulator, and compiled for each architecture."""

import pytest

import onnxrule
from models.sources import ZOO_MODELS, tolerance_of, zoo_model
from support.code_objects import ARCHITECTURES, compile_kernels
from support.compare import relative_error
from support.peer import peer_session

pytestmark = pytest.mark.rocm


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1100:wave64"])
@pytest.mark.parametrize("name", ZOO_MODELS)
def test_matches_onnx_runtime(name, arch):
    path, feeds = zoo_model(name)
    feed = min(feeds, key=lambda feed: sum(array.size for array in feed.values()))
    ours, oracle = onnxrule.InferenceSession(path, target="rocm", arch=arch), peer_session(path, optimize=False)
    error = relative_error(ours.run(None, feed), oracle.run(None, feed))
    print(f"{name} on {arch}: {error:.1e}")
    assert error < tolerance_of(name)


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize("name", ZOO_MODELS)
def test_contractions_spill_nothing(name, arch):
    kernels = compile_kernels(zoo_model(name)[0], arch)
    assert kernels
    assert [kernel.schedule for kernel in kernels if kernel.is_contraction and kernel.spills] == []
