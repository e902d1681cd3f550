"""Trained models on real inputs."""

import onnx
import pytest

import onnxrule
from models.decoding import Decoder
from models.sources import CHAOTIC_MODELS, REAL_MODELS, TOLERANCE, tolerance_of, zoo_model
from support.compare import relative_error
from support.peer import peer_session

pytestmark = pytest.mark.zoo


def without_rounded_activations(path):
    model = onnx.load(path)
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 0
    return model.SerializeToString()


def greedy_tokens(session, start):
    decoder = Decoder(session, start)
    return [decoder.step() for _ in range(24)]


def test_coded_weights_match_tightly_without_rounding():
    path, feeds = zoo_model("smollm2_4bit")
    model = without_rounded_activations(path)
    ours, oracle = onnxrule.InferenceSession(model), peer_session(model, optimize=False)
    for feed in feeds:
        assert relative_error(ours.run(None, feed), oracle.run(None, feed)) < TOLERANCE
    assert greedy_tokens(ours, feeds[0]) == greedy_tokens(oracle, feeds[0])


@pytest.mark.parametrize("name", [name for name in REAL_MODELS if name not in CHAOTIC_MODELS])
def test_matches_onnx_runtime(name):
    path, feeds = zoo_model(name)
    ours, oracle = onnxrule.InferenceSession(path), peer_session(path, optimize=False)
    for feed in feeds:
        assert relative_error(ours.run(None, feed), oracle.run(None, feed)) < tolerance_of(name)
    # Rounding its activations moves the logits by more than the first two tokens are apart.
    if any(port.startswith("past_") for port in feeds[0]) and not name.endswith("_4bit"):
        tokens = greedy_tokens(ours, feeds[0])
        assert len(set(tokens)) > 5
        assert tokens == greedy_tokens(oracle, feeds[0])


def test_kokoro_on_both_sides_of_its_phases():
    path, (feed,) = zoo_model("kokoro")
    model = onnx.load(path)
    (spectrum,) = next(node for node in model.graph.node if node.op_type == "STFT").output

    model.graph.output.append(onnx.helper.make_empty_tensor_value_info(spectrum))
    waveform, frames = peer_session(model.SerializeToString(), optimize=False).run(None, feed)

    # Its readers get ONNX Runtime's spectrum, while ours is still computed.
    model.graph.input.append(onnx.helper.make_tensor_value_info("given", onnx.TensorProto.FLOAT, frames.shape))
    for node in model.graph.node:
        node.input[:] = ["given" if name == spectrum else name for name in node.input]
    our_waveform, our_frames = onnxrule.InferenceSession(model.SerializeToString()).run(None, {**feed, "given": frames})
    assert relative_error([our_waveform], [waveform]) < TOLERANCE
    # The pitch is summed over time into an angle, in f32.
    assert relative_error([our_frames], [frames]) < 0.02
