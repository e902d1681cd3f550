"""Builds small models from expressions: `op.Relu(op.Add(array, const(other)))`.

An operand is a node's result; an array, `sequence(...)` or `optional(...)` (an input of the model); `const(x)` or a
Python number, string or list (an initializer, by default of i64, f32, bool or strings); or None (left out). Keywords
are attributes, except that `outputs=n` gives a tuple of n results and `domain` is the node's domain. An attribute
that is None is left out.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import onnx
from onnx import helper, numpy_helper

from support.compare import is_float


@dataclass(eq=False)
class Leaf:
    array: np.ndarray
    constant: bool = False
    # Whether its dims are left open in a model with unknown dims. By default, those of floats are.
    unknown_dims: bool | None = None


@dataclass(eq=False)
class Container:
    value: object
    type: onnx.TypeProto


@dataclass(eq=False)
class Node:
    operator: str
    domain: str
    operands: list
    attributes: dict
    output_count: int


@dataclass(eq=False)
class Result:
    node: Node
    index: int


def array_of(value):
    array = np.asarray(value)
    if array.dtype.kind == "U":
        return array.astype(object)
    if array.dtype == np.float64 and not isinstance(value, np.ndarray | np.generic):
        return array.astype(np.float32)
    return array


def const(value):
    return Leaf(array_of(value), constant=True)


def dynamic(value):
    """An input whose dims may be unknown although it does not hold floats."""
    return Leaf(array_of(value), unknown_dims=True)


def sequence(*arrays, dtype=None):
    """Its items have a known rank if they all agree on it. `dtype` is needed if there are none."""
    ranks = {array.ndim for array in arrays}
    code = element_type(arrays[0] if arrays else np.empty(0, dtype))
    item = helper.make_tensor_type_proto(code, [None] * ranks.pop() if len(ranks) == 1 else None)
    return Container(list(arrays), helper.make_sequence_type_proto(item))


def optional(content, *, present=True):
    """Holds an array or a sequence, or else is empty and could hold one like it."""
    if not isinstance(content, Container):
        content = Container(content, helper.make_tensor_type_proto(element_type(content), content.shape))
    return Container(content.value if present else None, helper.make_optional_type_proto(content.type))


def call(operator, *operands, outputs=None, domain="", **attributes):
    node = Node(operator, domain, list(operands), attributes, outputs or 1)
    return Result(node, 0) if outputs is None else tuple(Result(node, k) for k in range(outputs))


@dataclass
class Operators:
    domain: str

    def __getattr__(self, name):
        return partial(call, name, domain=self.domain)


op, microsoft = Operators(""), Operators("com.microsoft")


def element_type(array):
    return helper.np_dtype_to_tensor_dtype(array.dtype)


def attribute_of(name, value):
    if isinstance(value, onnx.AttributeProto):
        return value
    if isinstance(value, np.ndarray):
        value = numpy_helper.from_array(value)
    return helper.make_attribute(name, value)


class Builder:
    """The model that computes `results`, its feed, and the inputs whose dims may be made unknown."""

    def __init__(self, results, opsets):
        self.graph = helper.make_graph([], "test", [], [])
        self.feed, self.resizable, self.names = {}, set(), {}
        self.graph.output.extend([helper.make_empty_tensor_value_info(self.name(result)) for result in results])
        domains = {"", *(node.domain for node in self.graph.node)}
        imports = [helper.make_opsetid(domain, opsets[domain]) for domain in sorted(domains)]
        self.model = helper.make_model(self.graph, opset_imports=imports)
        self.model.ir_version = max(4, helper.find_min_ir_version_for(imports, ignore_unknown=True))

    def name(self, value):
        if value is None:
            return ""
        if isinstance(value, Result):
            return f"{self.add_once(value.node, self.add_node)}_{value.index}"
        return self.add_once(value, self.add_leaf)

    def add_once(self, value, add):
        if id(value) not in self.names:
            self.names[id(value)] = name = f"v{len(self.names)}"
            add(value, name)
        return self.names[id(value)]

    def add_node(self, node, name):
        operands = [self.name(operand) for operand in node.operands]
        outputs = [f"{name}_{k}" for k in range(node.output_count)]
        proto = helper.make_node(node.operator, operands, outputs, name, domain=node.domain)
        proto.attribute.extend(attribute_of(*item) for item in node.attributes.items() if item[1] is not None)
        self.graph.node.append(proto)

    def add_leaf(self, leaf, name):
        if isinstance(leaf, Container):
            self.graph.input.append(helper.make_value_info(name, leaf.type))
            self.feed[name] = leaf.value
            return
        if not isinstance(leaf, Leaf):
            leaf = Leaf(array_of(leaf), constant=not isinstance(leaf, np.ndarray | np.generic))
        if leaf.constant:
            self.graph.initializer.append(numpy_helper.from_array(leaf.array, name))
            return
        self.graph.input.append(helper.make_tensor_value_info(name, element_type(leaf.array), leaf.array.shape))
        self.feed[name] = leaf.array
        if is_float(leaf.array.dtype) if leaf.unknown_dims is None else leaf.unknown_dims:
            self.resizable.add(name)

    def declare_outputs(self, values):
        """Gives each output the element type of its expected value, and no shape."""
        for output, value in zip(self.model.graph.output, values, strict=True):
            if isinstance(value, np.ndarray):
                output.type.tensor_type.elem_type = element_type(value)
