"""The optimisers, against ONNX's reference evaluator, since ONNX Runtime has none."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from support.differential import build, check, normal, uniform
from support.expressions import call

OPTIMISERS = [
    ("Momentum", 1, {"alpha": 0.9, "beta": 0.5, "mode": "standard"}),
    ("Momentum", 1, {"alpha": 0.9, "beta": 0.5, "mode": "nesterov"}),
    ("Adagrad", 1, {"decay_factor": 0.1, "epsilon": 0.01}),
    ("Adam", 2, {"alpha": 0.8, "beta": 0.9, "epsilon": 0.01, "norm_coefficient_post": 0.05}),
]


@pytest.mark.parametrize("steps", [0, 7])
def test_two_weights(steps):
    shapes, results = [(3, 19), (2,)], []
    for name, states, attributes in OPTIMISERS:
        tensors = [normal(*dims) for dims in shapes * 2] + [uniform(0, 1, *dims) for dims in shapes * states]
        shared = {"domain": "ai.onnx.preview.training", "outputs": 2 + 2 * states, "norm_coefficient": 0.01}
        results += call(name, np.float32(0.1), np.array(steps), *tensors, **shared, **attributes)
    built = build([results], 22, 5)
    expected = ReferenceEvaluator(built.model).run(None, built.feed)
    check(results, expected=[value.astype(np.float32) for value in expected])
