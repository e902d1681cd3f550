"""Turns the `example`s of rules into models, and runs them."""

from collections import defaultdict

import numpy as np
from onnx import AttributeProto, helper, numpy_helper

import onnxrule
from support.compare import difference, is_float
from support.differential import run
from support.expressions import Builder, Leaf, call, optional, sequence
from support.rules import TYPE_CODES, newest_opsets, version_at

TOLERANCE = 1e-5
# A rank that depends on a dim, as that of GatherND does, cannot be had from unknown dims.
NEEDS_KNOWN_DIMS = "known when the model is compiled"


def dtype_of(name):
    return helper.tensor_dtype_to_np_dtype(TYPE_CODES[name])


def tensor_of(value, dtype=None):
    dtype = dtype or dtype_of(value["type"])
    elements = np.array(value["values"], object).reshape(value["shape"])
    if is_float(dtype):
        return elements.astype(np.float64).astype(dtype)
    if dtype.kind in "iu":  # the dump has only signed numbers
        return (
            np.array([int(element) % 2**64 for element in elements.flat], np.uint64)
            .astype(dtype)
            .reshape(elements.shape)
        )
    return elements.astype(dtype)


def version_of(value):
    return version_at((value["domain"], value["operator"]), value["since"])


def attribute_of(declared, value):
    convert, proto_type = {
        "int": (int, "INT"),
        "bool": (int, "INT"),
        "float": (float, "FLOAT"),
        "string": (str, "STRING"),
        "type": (lambda named: TYPE_CODES[named["type"]], "INT"),
        "tensor": (lambda tensor: numpy_helper.from_array(tensor_of(tensor)), "TENSOR"),
    }[declared["kind"]]
    if declared["list"]:
        list_type = getattr(AttributeProto, f"{proto_type}S")
        return helper.make_attribute(declared["name"], [convert(item) for item in value], attr_type=list_type)
    return helper.make_attribute(declared["name"], convert(value))


def container_of(value):
    if value["kind"] == "tensor":
        return tensor_of(value)
    if value["kind"] == "optional":
        return optional(container_of(value["value"]))
    return sequence(*map(tensor_of, value["items"]), dtype=value["type"] and dtype_of(value["type"]))


def operand_of(value, port):
    if value is None:
        return None
    if value["kind"] == "call":
        return results_of(value)[0]
    if value["kind"] != "tensor":
        return container_of(value)
    # Data can have any dims, but lists of axes and the like decide ranks.
    holds_data = not port["promote"] and "f32" in port["element_types"]
    return Leaf(tensor_of(value), unknown_dims=holds_data)


def results_of(value):
    version, given = version_of(value), value["attributes"]
    ports = version["operands"]
    operands = [operand_of(operand, ports[min(k, len(ports) - 1)]) for k, operand in enumerate(value["operands"])]
    attributes = {
        declared["name"]: attribute_of(declared, given[declared["name"]])
        for declared in version["attributes"]
        if given.get(declared["name"]) is not None
    }
    required = sum(not result["optional"] for result in version["results"])
    count = given.get("output_count") or len(value.get("expected", ())) or max(required, 1)
    return call(value["operator"], *operands, outputs=count, domain=value["domain"], **attributes)


def opsets_of(example):
    opsets = dict(newest_opsets())
    if example["until"]:
        opsets[example["domain"]] = example["until"] - 1
    return opsets


def expected_like(actual, value):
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


def problems_of(examples, mode):
    """Runs examples of one opset as one model. Gives (example, reason) for each that is not as it says."""
    nodes = [results_of(example) for example in examples]
    try:
        outputs = iter(run(Builder([result for node in nodes for result in node], opsets_of(examples[0])), mode))
    except onnxrule.Error as error:
        if len(examples) > 1:
            half = len(examples) // 2
            found = problems_of(examples[:half], mode) + problems_of(examples[half:], mode)
            return found or [(examples[0], f"it and its neighbours fail only when in one model: {error}")]
        allowed = [examples[0].get("fails"), NEEDS_KNOWN_DIMS if mode == "unknown" else None]
        if not isinstance(error, onnxrule.InternalError) and any(
            text is not None and text in str(error) for text in allowed
        ):
            return []
        return [(examples[0], str(error))]

    problems = []
    for example, node in zip(examples, nodes):
        actual = [next(outputs) for _ in node]
        if "fails" in example:
            problems.append((example, f"it gives {actual}"))
            continue
        expected = [
            got if value is None else expected_like(got, value) for got, value in zip(actual, example["expected"])
        ]
        if found := difference(actual, expected, TOLERANCE, TOLERANCE):
            problems.append((example, found))
    return problems


def check_examples(examples, mode):
    """A report on each example that is not as it says. Those that should succeed share models, which is quicker."""
    batches = defaultdict(list)
    for position, example in enumerate(examples):
        batches[position if "fails" in example else tuple(opsets_of(example).items())].append(example)
    return [
        f"{example['file']}:{example['line']}: {example['text']}\n    {reason}"
        for batch in batches.values()
        for example, reason in problems_of(batch, mode)
    ]
