"""Builds small models from expressions: `op.Relu(op.Add(array, const(other)))`.

An operand is a node's result; an array, `sequence(...)` or `optional(...)` (an input of the model); `const(x)` or a
Python number, string or list (an initializer, by default of i64, f32, bool or strings); or None (left out). Keywords
are attributes, except that `outputs=n` gives a tuple of n results and `domain` is the node's domain. An attribute
that is None is left out.
"""

from dataclasses import dataclass
from functools import partial

from onnxrule.authoring.graphs import Builder, Container, Leaf, Node, Result, array_of, optional, sequence

__all__ = ["Builder", "Container", "array_of", "call", "const", "dynamic", "microsoft", "op", "optional", "sequence"]


def const(value):
    return Leaf(array_of(value), constant=True)


def dynamic(value):
    """An input whose dims may be unknown although it does not hold floats."""
    return Leaf(array_of(value), unknown_dims=True)


def call(operator, *operands, outputs=None, domain="", **attributes):
    node = Node(operator, domain, list(operands), attributes, outputs or 1)
    return Result(node, 0) if outputs is None else tuple(Result(node, k) for k in range(outputs))


@dataclass
class Operators:
    domain: str

    def __getattr__(self, name):
        return partial(call, name, domain=self.domain)


op, microsoft = Operators(""), Operators("com.microsoft")
