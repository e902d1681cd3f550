"""Seeded tests against ONNX Runtime with its optimizer off.

    from support.differential import check, const, normal, op

    def test_strided_conv():
        check(op.Relu(op.Conv(normal(2, 3, 9, 9), const(normal(4, 3, 3, 3)), strides=[2, 1])))

support/expressions.py says what an operand can be. `rng` is seeded from the name of the running test.
"""

from collections import defaultdict

import numpy as np
import pytest

import onnxrule
from onnxrule.authoring.compiling import in_mode
from support.compare import difference
from support.expressions import Builder, const, dynamic, op, optional, sequence
from support.peer import peer_session

__all__ = [
    "check",
    "check_fails",
    "const",
    "dynamic",
    "integers",
    "normal",
    "op",
    "optional",
    "rng",
    "sequence",
    "uniform",
]

rng = np.random.default_rng(0)

DEFAULT_MODES = ("static", "unknown", "O0")


def normal(*shape, dtype=np.float32):
    return rng.standard_normal(shape).astype(dtype)


def uniform(low, high, *shape, dtype=np.float32):
    return rng.uniform(low, high, shape).astype(dtype)


def integers(low, high, *shape, dtype=np.int64):
    """From `low` to `high - 1`."""
    return rng.integers(low, high, shape, dtype=np.int64).astype(dtype)


def build(results, opset, ml_opset):
    flat = [one for result in results for one in (result if isinstance(result, list | tuple) else [result])]
    return Builder(flat, defaultdict(lambda: 1, {"": opset, "ai.onnx.ml": ml_opset}))


def run(built, mode, **options):
    """Runs a built model in one of the modes "static", "unknown" (dims), "constant" (inputs) and "O0"."""
    model, feed = in_mode(built, mode)
    return onnxrule.InferenceSession(model.SerializeToString(), optimize=mode != "O0", **options).run(None, feed)


def check(*results, opset=22, ml_opset=5, modes=DEFAULT_MODES, rtol=1e-4, atol=1e-5, expected=None, **options):
    """Asserts that the results agree with ONNX Runtime's, or with the list `expected`, in each mode.

    Each mode is one compile, so it is much quicker to pass many results to one call than to make many calls.
    `options` are those of the session.
    """
    __tracebackhide__ = True
    built = build(results, opset, ml_opset)
    if expected is None:
        expected = peer_session(built.model.SerializeToString(), optimize=False).run(None, built.feed)
    built.declare_outputs(expected)
    for mode in modes:
        if found := difference(run(built, mode, **options), list(expected), rtol, atol):
            pytest.fail(f"in mode {mode}, {found}")


def check_fails(*results, match, opset=22, ml_opset=5, modes=DEFAULT_MODES):
    """Asserts that compiling or running fails, in each mode, with a message that matches the pattern."""
    __tracebackhide__ = True
    built = build(results, opset, ml_opset)
    for mode in modes:
        with pytest.raises((onnxrule.CompileError, onnxrule.RunError), match=match):
            run(built, mode)
