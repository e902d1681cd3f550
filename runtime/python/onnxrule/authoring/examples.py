"""Turns the `example`s of rules into models, and runs them."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import AttributeProto, helper, numpy_helper

from onnxrule.authoring.compare import Array, difference, is_float
from onnxrule.authoring.compiling import Target
from onnxrule.authoring.database import OPSET_OF_RULES, TYPE_CODES, Database, Json, dtype_of, port_at, required_results
from onnxrule.authoring.graphs import Builder, Container, Leaf, Node, Result, optional, sequence
from onnxrule.errors import Error, InternalError

TOLERANCE = 1e-5
# A rank that depends on a dim, as that of GatherND does, cannot be had from unknown dims.
NEEDS_KNOWN_DIMS = "known when the model is compiled"


def tensor_of(value: Json, dtype: np.dtype[Any] | None = None) -> Array:
    dtype = dtype or dtype_of(value["type"])
    elements = np.array(value["values"], object).reshape(value["shape"])
    if is_float(dtype):
        return elements.astype(np.float64).astype(dtype)
    if dtype.kind in "iu":  # the dump has only signed numbers
        bits = np.array([int(element) % 2**64 for element in elements.flat], np.uint64)
        return bits.astype(dtype).reshape(elements.shape)
    return elements.astype(dtype)


_ATTRIBUTE_FORMS: dict[str, tuple[Callable[[Json], Any], str]] = {
    "int": (int, "INT"),
    "bool": (int, "INT"),
    "float": (float, "FLOAT"),
    "string": (str, "STRING"),
    "type": (lambda named: TYPE_CODES[named["type"]], "INT"),
    "tensor": (lambda tensor: numpy_helper.from_array(tensor_of(tensor)), "TENSOR"),
}


def attributes_of(version: Json, given: dict[str, Json]) -> dict[str, AttributeProto]:
    protos = {}
    for declared in version["attributes"]:
        name = declared["name"]
        if given.get(name) is None:
            continue
        convert, proto_type = _ATTRIBUTE_FORMS[declared["kind"]]
        if declared["list"]:
            list_type = getattr(AttributeProto, f"{proto_type}S")
            protos[name] = helper.make_attribute(name, [convert(item) for item in given[name]], attr_type=list_type)
        else:
            protos[name] = helper.make_attribute(name, convert(given[name]))
    return protos


def container_of(value: Json) -> Array | Container:
    if value["kind"] == "tensor":
        return tensor_of(value)
    if value["kind"] == "optional":
        return optional(container_of(value["value"]))
    return sequence(*map(tensor_of, value["items"]), dtype=dtype_of(value["type"]) if value["type"] else None)


def expected_like(actual: Any, value: Json) -> Any:
    """The expected value. A bare list takes the actual type, unless its numbers don't fit that."""
    if value["kind"] == "optional":
        return expected_like(actual, value["value"])
    if value["kind"] == "sequence":
        first = actual[0] if isinstance(actual, list) and actual else None
        return [expected_like(first, item) for item in value["items"]]
    if value["typed"] or not isinstance(actual, np.ndarray) or (value["type"] == "string") != (actual.dtype == object):
        return tensor_of(value)
    adopted = tensor_of(value, actual.dtype)
    exact = is_float(actual.dtype) or adopted.tolist() == tensor_of(value, np.dtype(object)).tolist()
    return adopted if exact else tensor_of(value)


class Examples:
    def __init__(self, database: Database) -> None:
        self.database = database

    def batches(self) -> list[list[Json]]:
        """Those of a file that should succeed at one opset share a model, which is quicker."""
        batches: dict[object, list[Json]] = defaultdict(list)
        for position, example in enumerate(self.database.examples):
            batches[position if "fails" in example else (example["file"], *self.opsets_of(example).items())].append(
                example
            )
        return list(batches.values())

    def opsets_of(self, example: Json) -> dict[str, int]:
        if self.database.operators[example["domain"], example["operator"]]["internal"]:
            return {**self.database.opsets, example["domain"]: OPSET_OF_RULES}
        if example["until"]:
            return {**self.database.opsets, example["domain"]: example["until"] - 1}
        return self.database.opsets

    def operand_of(self, value: Json, port: Json) -> object:
        if value is None:
            return None
        if value["kind"] == "call":
            return self.results_of(value)[0]
        if value["kind"] != "tensor":
            return container_of(value)
        # Data can have any dims, but lists of axes and the like decide ranks.
        holds_data = not port["promote"] and "f32" in port["element_types"]
        return Leaf(tensor_of(value), unknown_dims=holds_data)

    def results_of(self, call: Json) -> list[Result]:
        version = self.database.version_at((call["domain"], call["operator"]), call["since"])
        operands = [self.operand_of(one, port_at(version["operands"], k)) for k, one in enumerate(call["operands"])]
        count = call["attributes"].get("output_count") or len(call.get("expected", ())) or required_results(version)
        attributes = attributes_of(version, call["attributes"])
        return Node(call["operator"], call["domain"], operands, attributes, count).results()

    def problems_of(self, batch: list[Json], target: Target, mode: str) -> list[tuple[Json, str]]:
        """Gives (example, reason) for each that is not as it says."""
        nodes = [self.results_of(example) for example in batch]
        try:
            outputs = target.run(Builder([result for node in nodes for result in node], self.opsets_of(batch[0])), mode)
        except Error as error:
            if len(batch) > 1:
                half = len(batch) // 2
                found = self.problems_of(batch[:half], target, mode) + self.problems_of(batch[half:], target, mode)
                return found or [(batch[0], f"it and its neighbours fail only when in one model: {error}")]
            allowed = [batch[0].get("fails"), NEEDS_KNOWN_DIMS if mode == "unknown" else None]
            is_allowed = any(text is not None and text in str(error) for text in allowed)
            return [] if is_allowed and not isinstance(error, InternalError) else [(batch[0], str(error))]
        if outputs is None:
            return []

        problems = []
        for example, node in zip(batch, nodes):
            actual, outputs = outputs[: len(node)], outputs[len(node) :]
            if "fails" in example:
                problems.append((example, f"it does not fail, but gives {actual}"))
                continue
            expected = [
                got if value is None else expected_like(got, value) for got, value in zip(actual, example["expected"])
            ]
            if reason := difference(actual[: len(expected)], expected, TOLERANCE, TOLERANCE, "result"):
                problems.append((example, reason))
        return problems
