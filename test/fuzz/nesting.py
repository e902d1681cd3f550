"""Moves the end of a model into a branch or a loop, which must not change its results."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from support.graphs import copy_of


def inner_graph(graph, start, suffix):
    """The nodes from `start` on, which read earlier values from outside. Each output is a copy."""
    inner = helper.make_graph(graph.node[start:], suffix, [], graph.output)
    own = {name for node in inner.node for name in node.output}
    for node in inner.node:
        node.name += suffix
        for names in (node.input, node.output):
            names[:] = [name + suffix if name in own else name for name in names]
    for output in inner.output:
        source = output.name + suffix * (output.name in own)
        output.name += f"{suffix}_copy"
        inner.node.append(helper.make_node("Identity", [source], [output.name]))
    return inner


def with_end(model, start, nodes):
    model = copy_of(model)
    del model.graph.node[start:]
    model.graph.node.extend(nodes)
    for output in model.graph.output:
        output.name += "_outer"
    return model


def in_branch(model, feed, start, choice):
    names = [f"{output.name}_outer" for output in model.graph.output]
    arms = {f"{arm}_branch": inner_graph(model.graph, start, f"_{arm}") for arm in ("then", "else")}
    model = with_end(model, start, [helper.make_node("If", ["choice"], names, **arms)])
    model.graph.input.append(helper.make_tensor_value_info("choice", TensorProto.BOOL, []))
    return model, feed | {"choice": np.array(bool(choice))}


def in_loop(model, feed, start, choice):
    """Each step gives the same results, and the last one's are kept."""
    body = inner_graph(model.graph, start, "_body")
    body.input.append(helper.make_tensor_value_info("step", TensorProto.INT64, []))
    body.input.append(helper.make_tensor_value_info("goes_on", TensorProto.BOOL, []))
    body.node.append(helper.make_node("Identity", ["goes_on"], ["still_goes_on"]))
    body.output.insert(0, helper.make_tensor_value_info("still_goes_on", TensorProto.BOOL, []))
    names = [output.name for output in model.graph.output]
    nodes = [helper.make_node("Loop", ["steps", "true"], [f"{name}_all" for name in names], body=body)]
    nodes += [helper.make_node("Gather", [f"{name}_all", "last"], [f"{name}_outer"]) for name in names]
    model = with_end(model, start, nodes)
    model.graph.input.append(helper.make_tensor_value_info("steps", TensorProto.INT64, []))
    constants = {"true": np.array(True), "last": np.array(choice, np.int64)}
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in constants.items())
    return model, feed | {"steps": np.array(choice + 1, np.int64)}
