import pytest

import onnxrule
from models.sources import HELD_OUT_MODELS, ZOO_MODELS, tolerance_of, zoo_model
from support.compare import relative_error
from support.peer import peer_session


@pytest.mark.zoo
@pytest.mark.parametrize("name", ZOO_MODELS + HELD_OUT_MODELS)
def test_matches_onnx_runtime(name):
    path, feeds = zoo_model(name)
    ours, oracle = onnxrule.InferenceSession(path), peer_session(path, optimize=False, threads=2)
    assert feeds
    for feed in feeds:
        assert relative_error(ours.run(None, feed), oracle.run(None, feed)) < tolerance_of(name)
