"""Reads ONNX's test data."""

import onnx
from onnx import numpy_helper

from onnxrule.authoring.graphs import copy_of, required_inputs, with_constant_inputs, with_unknown_dims

__all__ = [
    "copy_of",
    "nodes_of",
    "read_data_sets",
    "read_value",
    "required_inputs",
    "with_constant_inputs",
    "with_unknown_dims",
]


def nodes_of(model):
    """Every node, also those in subgraphs and functions."""
    pending = [model.graph, *model.functions]
    while pending:
        for node in pending.pop().node:
            yield node
            pending += [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def read_value(path, declared):
    message, convert = {
        "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
        "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
        "map_type": (onnx.MapProto, numpy_helper.to_dict),
    }[declared.type.WhichOneof("value")]
    return convert(message.FromString(path.read_bytes()))


def read_data_sets(model, folder):
    """A feed and the expected outputs, if there are any, for each test_data_set_* in `folder`."""

    def read(data, prefix, declared):
        paths = ((data / f"{prefix}_{k}.pb", value) for k, value in enumerate(declared))
        return {value.name: read_value(path, value) for path, value in paths if path.exists()}

    return [
        (read(data, "input", required_inputs(model)), list(read(data, "output", model.graph.output).values()))
        for data in sorted(folder.glob("test_data_set_*"))
    ]
