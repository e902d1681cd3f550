"""A random graph under construction. The peers compute each proposed node, or refuse it."""

from dataclasses import dataclass, replace

import numpy as np

from fuzz.oracles import Unsuitable, agreed_result, disagreement, peer_result, tolerance_of
from support.compare import is_float
from support.differential import build, normal, rng
from support.expressions import Leaf, Result

MAX_ELEMENTS = 400_000
MAX_MAGNITUDE = 1e4
SIZES = (1, 1, 2, 2, 3, 4, 5, 7, 8, 12, 16, 17, 24, 32, 33, 48, 64)
SPECIALS = (np.inf, -np.inf, np.nan, -0.0, 0.0)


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


def with_specials(array):
    """In two places."""
    if array.size and (is_float(array.dtype) or array.dtype.kind in "iu"):
        choices = SPECIALS if is_float(array.dtype) else (np.iinfo(array.dtype).min, np.iinfo(array.dtype).max)
        for place in rng.integers(array.size, size=2):
            array.flat[place] = pick(*choices)
    return array


class Graph:
    def __init__(self, opset, has_specials):
        self.opset, self.ml_opset, self.has_specials = opset, pick(1, 3, 5), has_specials
        self.values, self.taken = [], []

    def build(self, outputs):
        return build(outputs, self.opset, self.ml_opset)

    def input(self, *shape):
        array = np.asarray(normal(*shape))
        return Value(Leaf(with_specials(array) if self.has_specials else array), array, True)

    def add_input(self):
        while True:
            shape = [0 if chance(0.01) else pick(*SIZES) for _ in range(pick(1, 2, 3, 3, 4, 4, 4, 5))]
            if len(shape) > 2:
                shape[0] = pick(1, 1, 2, 3)
            if np.prod(shape) < pick(500, 2000, 2000, 30_000, MAX_ELEMENTS):
                return self.values.append(self.input(*shape))

    def take_value(self, suits, *, exact=False):
        """Recent values are likelier, which makes long chains."""
        found = [value for value in self.values if suits(value.array) and (value.is_exact or not exact)]
        if not found:
            raise Unsuitable
        self.taken.append(found[-1] if chance(0.65) else pick(*found))
        return self.taken[-1]

    def take(self, suits=lambda array: True, *, exact=False, dtype=np.float32):
        """An operand and its shape."""
        value = self.take_value(lambda array: array.dtype == dtype and suits(array), exact=exact)
        return value.expression, value.array.shape

    def tolerance(self):
        """That of the coarsest type that anything has been rounded to."""
        return max(tolerance_of(value.array.dtype if not value.is_exact else None) for value in self.values)

    def alone(self, expression, change=lambda value: value.array):
        """A model of the expression, with the earlier values as inputs."""
        return self.build([rebuilt(expression, {id(value.expression): Leaf(change(value)) for value in self.taken})])

    def propose(self, kind):
        """Whether it added a value."""
        self.taken = []
        try:
            expression = kind.make(self)
            is_plain = not kind.is_borrowed and not self.has_specials
            array = (peer_result if is_plain else agreed_result)(self.alone(expression))
            if array.size > MAX_ELEMENTS or not self.is_tame(array):
                return False
            if kind.is_borrowed and not self.is_steady(expression, array):
                return False
        except Unsuitable:
            return False
        for value in self.taken:
            value.uses += 1
        is_exact = not is_float(array.dtype) or (kind.is_exact and all(value.is_exact for value in self.taken))
        self.values.append(Value(expression, array, is_exact))
        return True

    def is_tame(self, array):
        if not is_float(array.dtype):
            return True
        wide = array.astype(np.float64)
        return np.all((np.abs(wide) < MAX_MAGNITUDE) | (self.has_specials & ~np.isfinite(wide)))

    def is_steady(self, expression, array):
        """Whether the result stands if its operands are rounded otherwise, which that of a step or a pole may not."""
        if all(value.is_exact for value in self.taken):
            return True
        tolerance = self.tolerance()
        signs = {value: rng.choice([-1, 1], value.array.shape) for value in self.taken}

        def shaken(value, direction):
            if value.is_exact:
                return value.array
            wide = value.array.astype(np.float64)
            noise = tolerance / 30 * np.abs(wide[np.isfinite(wide)]).max(initial=1)
            return np.asarray(wide + direction * noise * signs[value]).astype(value.array.dtype)

        models = (self.alone(expression, lambda value, way=way: shaken(value, way)) for way in (-1, 1))
        return not any(disagreement([agreed_result(model, one_will_do=True)], [array], tolerance) for model in models)

    def outputs(self):
        return [v for v in self.values if isinstance(v.expression, Result) and (not v.uses or chance(0.1))]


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
