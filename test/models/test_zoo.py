import pytest

import onnxrule
from models.sources import HELD_OUT_MODELS, ZOO_MODELS, tolerance_of, zoo_model
from support.command import execute
from support.compare import relative_error
from support.peer import peer_session
from support.vulkan import why_no_device


@pytest.mark.zoo
@pytest.mark.parametrize("name", ZOO_MODELS + HELD_OUT_MODELS)
def test_matches_onnx_runtime(name):
    path, feeds = zoo_model(name)
    ours, oracle = onnxrule.InferenceSession(path), peer_session(path, optimize=False, threads=2)
    assert feeds
    for feed in feeds:
        assert relative_error(ours.run(None, feed), oracle.run(None, feed)) < tolerance_of(name)


@pytest.mark.zoo
@pytest.mark.parametrize("name", ZOO_MODELS)
def test_matches_onnx_runtime_on_vulkan(name):
    if reason := why_no_device():
        pytest.skip(reason)
    path, feeds = zoo_model(name)
    assert "\nhost " not in "\n" + execute("onnx-compile", path, "--target=spirv", "--emit=scheduled").stdout
    ours, oracle = onnxrule.InferenceSession(path, target="spirv"), peer_session(path, optimize=False, threads=2)
    for feed in feeds:
        assert relative_error(ours.run(None, feed), oracle.run(None, feed)) < tolerance_of(name)
