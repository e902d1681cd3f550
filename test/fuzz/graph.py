"""A random graph under construction. ONNX Runtime computes each proposed node, or refuses it."""

from dataclasses import dataclass, replace

import numpy as np

from support.compare import is_float
from support.differential import build, normal, rng
from support.expressions import Leaf, Result
from support.peer import peer_session

MAX_ELEMENTS = 400_000
MAX_MAGNITUDE = 1e4
SIZES = (1, 1, 2, 2, 3, 4, 5, 7, 8, 12, 16, 17, 24, 32, 33, 48, 64)


def pick(*choices):
    return choices[rng.integers(len(choices))]


def chance(probability):
    return rng.random() < probability


@dataclass(eq=False)
class Value:
    expression: object
    array: np.ndarray
    # No rounding has touched it, so every engine has the same bits, and a step function of it is safe to compare.
    is_exact: bool
    uses: int = 0


class Unsuitable(Exception):
    """The graph has no operand for the proposed node."""


class Graph:
    def __init__(self, opset, has_specials):
        self.opset, self.has_specials = opset, has_specials
        self.values, self.taken = [], []

    def input(self, *shape):
        array = np.asarray(normal(*shape))
        if self.has_specials and array.size:
            array.flat[rng.integers(array.size, size=2)] = [pick(np.inf, -np.inf, -0.0, 0.0) for _ in range(2)]
        return Value(Leaf(array), array, True)

    def add_input(self):
        while True:
            shape = [0 if chance(0.01) else pick(*SIZES) for _ in range(pick(1, 2, 3, 3, 4, 4, 4, 5))]
            if len(shape) > 2:
                shape[0] = pick(1, 1, 2, 3)
            if np.prod(shape) < pick(2000, 30_000, MAX_ELEMENTS):
                return self.values.append(self.input(*shape))

    def take(self, suits=lambda array: True, *, exact=False, dtype=np.float32):
        """An operand and its shape. Recent values are likelier, which makes long chains."""
        found = [v for v in self.values if v.array.dtype == dtype and suits(v.array) and (v.is_exact or not exact)]
        if not found:
            raise Unsuitable
        self.taken.append(found[-1] if chance(0.65) else pick(*found))
        return self.taken[-1].expression, self.taken[-1].array.shape

    def evaluate(self, expression):
        """With the earlier values as inputs."""
        known = {id(value.expression): Leaf(value.array) for value in self.values}
        built = build([rebuilt(expression, known)], self.opset, 5)
        return peer_session(built.model.SerializeToString(), optimize=False).run(None, built.feed)[0]

    def propose(self, make, keeps_exact):
        self.taken = []
        try:
            expression = make(self)
        except Unsuitable:
            return False
        try:
            array = self.evaluate(expression)
        except Exception:  # ONNX Runtime's errors have no base of their own
            return False
        if not isinstance(array, np.ndarray) or array.size > MAX_ELEMENTS or not self.is_tame(array):
            return False
        for value in self.taken:
            value.uses += 1
        self.values.append(Value(expression, array, keeps_exact and all(value.is_exact for value in self.taken)))
        return True

    def is_tame(self, array):
        """Engines differ on which operators hand a NaN on, so infinities are as far as it goes."""
        if not is_float(array.dtype):
            return True
        return np.all((np.abs(array) < MAX_MAGNITUDE) | (self.has_specials & np.isinf(array)))

    def outputs(self):
        return [v.expression for v in self.values if isinstance(v.expression, Result) and (not v.uses or chance(0.1))]


def rebuilt(expression, replacements, nodes=None):
    """A copy of the expression, with `replacements` by the id of what they replace."""
    nodes = {} if nodes is None else nodes
    if id(expression) in replacements:
        return replacements[id(expression)]
    if not isinstance(expression, Result):
        return expression
    if id(expression.node) not in nodes:
        operands = [rebuilt(operand, replacements, nodes) for operand in expression.node.operands]
        nodes[id(expression.node)] = replace(expression.node, operands=operands)
    return Result(nodes[id(expression.node)], expression.index)
