"""Judges the cases whose expected values came from NumPy's generator, which no other implementation can repeat."""

from dataclasses import dataclass

import numpy as np

from support.compare import layout_difference
from support.graphs import copy_of

SAMPLES = 2000
# A correct generator strays this far, in any of a case's elements, less than once in a million runs.
STANDARD_DEVIATIONS = 7


@dataclass
class Draw:
    """Each element of the first output is `value` with this probability, and otherwise zero."""

    probability: np.ndarray | float
    value: np.ndarray | float


def draw_of(model, feed):
    """What the model draws, or None if it is deterministic."""
    for node in model.graph.node:
        if node.op_type == "Bernoulli":
            return Draw(feed[node.input[0]].astype(np.float64), 1.0)
        if node.op_type == "RandomUniformLike":
            # ONNX expands Bernoulli to `uniform > input`, which draws the complement of what the operator does.
            return Draw(1 - feed[node.input[0]].astype(np.float64), 1.0)
        if node.op_type == "Dropout" and len(node.input) == 3:
            data, ratio, training = (feed[name] for name in node.input)
            if training and ratio > 0:
                return Draw(1 - float(ratio), data / (1 - ratio))
    return None


def sampling_difference(run, model, feed, expected, draw):
    """Checks shapes and types on the case as it is, and the distribution on its first input repeated many times."""
    for k, pair in enumerate(zip(run(model, feed), expected, strict=True)):
        if found := layout_difference(*pair, f"output {k}"):
            return found

    model = copy_of(model)
    first = model.graph.input[0]
    for value in (first, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_value *= SAMPLES
    outputs = run(model, {**feed, first.name: np.concatenate([feed[first.name]] * SAMPLES)})
    samples, *masks = (output.reshape(SAMPLES, *expected[0].shape) for output in outputs)

    kept = samples != 0
    if not np.allclose(samples, kept * draw.value, rtol=1e-5, atol=0):
        return "an element is neither zero nor the value to draw"
    if any((mask != kept).any() for mask in masks):
        return "the mask does not say which elements were kept"
    spread = np.sqrt(draw.probability * (1 - draw.probability) / SAMPLES)
    if (abs(kept.mean(axis=0) - draw.probability) > STANDARD_DEVIATIONS * spread).any():
        return f"elements are drawn with frequencies {kept.mean(axis=0).ravel()[:4]}..., which is off the distribution"
    return None
