"""Reads ONNX's test data, and varies models so that they reach other paths of the compiler."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from support.compare import is_float


def nodes_of(model):
    """Every node, also those in subgraphs and functions."""
    pending = [model.graph, *model.functions]
    while pending:
        for node in pending.pop().node:
            yield node
            pending += [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def required_inputs(model):
    defaults = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in defaults]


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


def copy_of(model):
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    return copy


def with_constant_inputs(model, feed):
    """The model with its tensor inputs turned into initializers, and what is left of the feed."""
    model, feed = copy_of(model), dict(feed)
    for value in list(model.graph.input):
        if value.name in feed and value.type.HasField("tensor_type"):
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(feed.pop(value.name)), value.name))
            model.graph.input.remove(value)
    model.ir_version = max(model.ir_version, 4)  # before that, every initializer had to be an input
    return model, feed


def with_unknown_dims(model, names=None):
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
