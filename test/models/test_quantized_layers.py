"""Quantized models are chaotic: one flipped rounding flips many more. So each layer gets ONNX Runtime's own input."""

import numpy as np
import onnx
import pytest

import onnxrule
from models.sources import zoo_model
from support.compare import relative_error
from support.peer import peer_session


def layers(name, boundaries_of):
    """Pairs of our value and ONNX Runtime's for each tensor at which the graph is cut."""
    path, feeds = zoo_model(name)
    model, feed = onnx.load(path), dict(feeds[0])
    graph = model.graph
    cuts = list(dict.fromkeys(boundaries_of(graph)))
    del graph.output[:]
    graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, cuts))
    expected = peer_session(model.SerializeToString(), optimize=False).run(None, feed)

    for cut, value in zip(cuts, expected, strict=True):
        feed[f"given {cut}"] = value
        element = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        graph.input.append(onnx.helper.make_tensor_value_info(f"given {cut}", element, value.shape))
    for node in graph.node:
        node.input[:] = [f"given {operand}" if operand in cuts else operand for operand in node.input]
    actual = onnxrule.InferenceSession(model.SerializeToString()).run(None, feed)
    return list(zip(cuts, actual, expected, strict=True))


@pytest.mark.zoo
def test_static_quantization():
    found = layers("resnet50_int8", lambda graph: [n.output[0] for n in graph.node if n.op_type == "QuantizeLinear"])
    assert len(found) > 50
    for name, ours, theirs in found:
        steps = np.abs(ours.astype(int) - theirs)
        assert steps.max() <= 1, name
        assert np.count_nonzero(steps) <= 1 + steps.size / 2000, name


@pytest.mark.zoo
def test_dynamic_quantization():
    found = layers("minilm_int8", lambda g: [n.input[0] for n in g.node if n.op_type == "DynamicQuantizeLinear"])
    assert len(found) > 20
    for name, ours, theirs in found:
        assert relative_error([ours], [theirs]) < 1e-5, name
