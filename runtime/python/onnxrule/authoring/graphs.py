"""Builds a model from nodes that refer to their operands, and varies how it gets its inputs."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from onnxrule.authoring.compare import Array, is_float


@dataclass(eq=False)
class Leaf:
    array: Array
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
    operands: list[Any]
    attributes: Mapping[str, Any]
    output_count: int

    def results(self) -> list["Result"]:
        return [Result(self, k) for k in range(self.output_count)]


@dataclass(eq=False)
class Result:
    node: Node
    index: int


def array_of(value: object) -> Array:
    array = np.asarray(value)
    if array.dtype.kind == "U":
        return array.astype(object)
    if array.dtype == np.float64 and not isinstance(value, np.ndarray | np.generic):
        return array.astype(np.float32)
    return array


def element_type(array: Array) -> int:
    return helper.np_dtype_to_tensor_dtype(array.dtype)


def sequence(*arrays: Array, dtype: np.dtype[Any] | None = None) -> Container:
    """Its items have a known rank if they all agree on it. `dtype` is needed if there are none."""
    ranks = {array.ndim for array in arrays}
    code = element_type(arrays[0] if arrays else np.empty(0, dtype))
    item = helper.make_tensor_type_proto(code, [None] * ranks.pop() if len(ranks) == 1 else None)
    return Container(list(arrays), helper.make_sequence_type_proto(item))


def optional(content: Array | Container, *, present: bool = True) -> Container:
    """Holds an array or a sequence, or else is empty and could hold one like it."""
    if not isinstance(content, Container):
        content = Container(content, helper.make_tensor_type_proto(element_type(content), content.shape))
    return Container(content.value if present else None, helper.make_optional_type_proto(content.type))


def attribute_of(name: str, value: Any) -> onnx.AttributeProto:
    if isinstance(value, onnx.AttributeProto):
        return value
    return helper.make_attribute(name, numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value)


class Builder:
    """The model that computes `results`, its feed, and the inputs whose dims may be made unknown.

    An operand is a Result, a Leaf, a Container, None (left out), an array (an input), or else what a constant is made
    of.
    """

    def __init__(self, results: Iterable[Result], opsets: Mapping[str, int]) -> None:
        self.graph = helper.make_graph([], "test", [], [])
        self.resizable: set[str] = set()
        self.feed: dict[str, Any] = {}
        self.names: dict[int, str] = {}
        self.graph.output.extend([helper.make_empty_tensor_value_info(self.name(result)) for result in results])
        domains = {"", *(node.domain for node in self.graph.node)}
        imports = [helper.make_opsetid(domain, opsets[domain]) for domain in sorted(domains)]
        self.model = helper.make_model(self.graph, opset_imports=imports)
        self.model.ir_version = max(4, helper.find_min_ir_version_for(imports, ignore_unknown=True))

    def name(self, value: Any) -> str:
        if value is None:
            return ""
        if isinstance(value, Result):
            return f"{self.add_once(value.node, self.add_node)}_{value.index}"
        return self.add_once(value, self.add_leaf)

    def add_once(self, value: Any, add: Callable[[Any, str], None]) -> str:
        if id(value) not in self.names:
            self.names[id(value)] = name = f"v{len(self.names)}"
            add(value, name)
        return self.names[id(value)]

    def add_node(self, node: Node, name: str) -> None:
        operands = [self.name(operand) for operand in node.operands]
        outputs = [f"{name}_{k}" for k in range(node.output_count)]
        proto = helper.make_node(node.operator, operands, outputs, name, domain=node.domain)
        proto.attribute.extend(attribute_of(*item) for item in node.attributes.items() if item[1] is not None)
        self.graph.node.append(proto)

    def add_leaf(self, leaf: Any, name: str) -> None:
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

    def declare_outputs(self, values: Iterable[object]) -> None:
        """Gives each output the element type of its expected value, and no shape."""
        for output, value in zip(self.model.graph.output, values, strict=True):
            if isinstance(value, np.ndarray):
                output.type.tensor_type.elem_type = element_type(value)


def required_inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    defaults = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in defaults]


def copy_of(model: onnx.ModelProto) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    return copy


def with_constant_inputs(model: onnx.ModelProto, feed: dict[str, Any]) -> tuple[onnx.ModelProto, dict[str, Any]]:
    """The model with its tensor inputs turned into initializers, and what is left of the feed."""
    model, feed = copy_of(model), dict(feed)
    for value in list(model.graph.input):
        if value.name in feed and value.type.HasField("tensor_type"):
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(feed.pop(value.name)), value.name))
            model.graph.input.remove(value)
    model.ir_version = max(model.ir_version, 4)  # before that, every initializer had to be an input
    return model, feed


def with_unknown_dims(model: onnx.ModelProto, names: Collection[str] | None = None) -> onnx.ModelProto:
    """The model with every dim of the named inputs, or else of its float inputs, left open."""
    model = copy_of(model)
    for value in required_inputs(model):
        if not value.type.HasField("tensor_type"):
            continue
        tensor = value.type.tensor_type
        if is_float(helper.tensor_dtype_to_np_dtype(tensor.elem_type)) if names is None else value.name in names:
            for dim in tensor.shape.dim:
                dim.Clear()
    return model
