"""Sequences, optionals and control flow."""

import numpy as np
from onnx import TensorProto
from onnx.parser import parse_graph

from support.differential import normal, op, optional, sequence

STEP = parse_graph("""step (int64 i, bool go, float[n] x) => (bool again, float[n] y, float[n] kept) {
  again = Identity(go)  y = Tanh(x)  kept = Identity(y) }""")
TOTAL = parse_graph(
    "total (float[n] sum, float[n] x) => (float[n] next, float[n] y) { next = Add(sum, x) y = Relu(next) }"
)
RECTIFY = parse_graph("rectify (float[n] x) => (float[n] y) { y = Relu(x) }")


def items(s):
    return sequence(*normal(s(4, 64), s(64, 4096)))


def branch(s):
    """The branches read v1 of the outer graph, which is the name that the builder gives to Shape's input."""
    taken, other = (parse_graph(f"b () => (float[m, n] {name}) {{ {name} = {name}(v1) }}") for name in ("Relu", "Neg"))
    return op.Shape(s.tokens()), op.If(np.array(True), then_branch=taken, else_branch=other)


CASES = {
    "If": branch,
    "Loop": lambda s: op.Loop(np.int64(s(4, 1000)), True, normal(s(16, 256)), body=STEP, outputs=2),
    "Scan": lambda s: op.Scan(normal(s.width), s.tokens(), body=TOTAL, num_scan_inputs=1, outputs=2),
    "SequenceMap": lambda s: op.SequenceMap(items(s), body=RECTIFY),
    "SequenceAt": lambda s: op.SequenceAt(items(s), np.int64(2)),
    "SequenceConstruct": lambda s: op.SequenceConstruct(s.tokens(), s.tokens()),
    "SequenceEmpty": lambda s: op.SequenceInsert(op.SequenceEmpty(dtype=TensorProto.FLOAT), s.tokens()),
    "SequenceErase": lambda s: op.SequenceErase(items(s), np.int64(2)),
    "SequenceInsert": lambda s: op.SequenceInsert(items(s), normal(s(64, 4096)), np.int64(2)),
    "SequenceLength": lambda s: op.SequenceLength(items(s)),
    "SplitToSequence": lambda s: op.SplitToSequence(s.tokens()),
    "ConcatFromSequence": lambda s: op.ConcatFromSequence(items(s), axis=0, new_axis=1),
    "Optional": lambda s: op.Optional(s.tokens()),
    "OptionalGetElement": lambda s: op.OptionalGetElement(optional(s.tokens())),
    "OptionalHasElement": lambda s: op.OptionalHasElement(optional(s.tokens())),
}
