"""Runs that are cancelled, time out or cannot have their memory."""

import threading

import numpy as np
import pytest

import onnxrule

COUNTER = """counter (int64 steps, float x) => (float y) <bool yes = {1}, float one = {1}> {
  y = Loop(steps, yes, x) <body = step (int64 i, bool on, float total) => (bool still, float next) {
    still = Identity(on)
    next = Add(total, one)
  }>
}"""
GROWING = """growing (float[1] x, int64[2] shape) => (float[?, ?] y, int64 size) {
  [widen] wide = Expand(x, shape)
  [negate] y = Neg(wide)
  size = Size(wide)
}"""
ENDLESS = {"steps": np.array(2**63 - 1), "x": np.array(0, np.float32)}
BRIEF = ENDLESS | {"steps": np.array(3)}


def test_timeout(compiled):
    session, options = onnxrule.InferenceSession(compiled(COUNTER)), onnxrule.RunOptions(timeout=0.01)
    with pytest.raises(onnxrule.Stopped, match=r"took more than its 0\.01 s"):
        session.run(None, ENDLESS, options)
    options.timeout = 1000
    assert session.run(None, BRIEF, options) == [3]


def test_terminate(compiled):
    session, options = onnxrule.InferenceSession(compiled(COUNTER)), onnxrule.RunOptions()
    threading.Timer(0.01, setattr, [options, "terminate", True]).start()
    with pytest.raises(onnxrule.Stopped, match="cancelled"):
        session.run(None, ENDLESS, options)
    binding = session.io_binding()
    binding.bind_output("y")
    for name, array in BRIEF.items():
        binding.bind_cpu_input(name, array)
    with pytest.raises(onnxrule.Stopped):
        session.run_with_iobinding(binding, options)
    options.terminate = False
    assert session.run(None, BRIEF, options) == [3]


def test_other_objects_are_not_options(compiled):
    with pytest.raises(onnxrule.InvalidArgument, match="RunOptions"):
        onnxrule.InferenceSession(compiled(COUNTER)).run(None, BRIEF, 5)


@pytest.mark.parametrize(
    ("shape", "message"),
    [([2**23, 2**23], "negate.*: cannot allocate"), ([2**32, 2**32], r"widen .* more than 2\^47 elements")],
)
def test_a_tensor_that_cannot_be_had(compiled, shape, message):
    session, x = onnxrule.InferenceSession(compiled(GROWING)), np.ones(1, np.float32)
    with pytest.raises(onnxrule.RunError, match=message):
        session.run(None, {"x": x, "shape": np.array(shape)})
    assert session.run(["size"], {"x": x, "shape": np.array([2, 3])}) == [6]
