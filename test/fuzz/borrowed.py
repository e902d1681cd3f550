"""Nodes of every operator: a node case of ONNX's or of the benchmark's, with another opset, types, sizes and values."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np
import onnx
from onnx import TensorProto, defs, helper

from bench.cases import CASES, SMALL, build_case
from conformance.cases import cases_of, data_sets_of
from fuzz.graph import SIZES, chance, pick, with_specials
from fuzz.oracles import MAX_REFERENCE_ELEMENTS, Unsuitable
from support.compare import is_float
from support.differential import rng
from support.expressions import Leaf, Node, Result, array_of

RANDOM = ("Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
# ONNX Runtime rounds its activations to bytes, and the rule keeps them.
APPROXIMATED = ("DynamicQuantizeLSTM",)
# A transform may spread an infinity within its tile, and each engine's does so in its own way.
TRANSFORMED = ("Conv", "MatMul", "Gemm", "DFT", "STFT")
# These compare values, and ONNX does not say where NaN ranks.
ORDERING = ("ArgMax", "ArgMin", "Hardmax", "MaxPool", "TopK", "Unique")
TYPES = {
    f"tensor({name.lower()})": helper.tensor_dtype_to_np_dtype(code)
    for name, code in TensorProto.DataType.items()
    if name not in ("UNDEFINED", "COMPLEX64", "COMPLEX128")
}


@dataclass
class Template:
    node: onnx.NodeProto
    # None for an operator that ONNX does not define.
    schema: defs.OpSchema | None
    operands: list


def schema_of(node, opset):
    return defs.get_schema(node.op_type, opset, node.domain) if defs.has(node.op_type, opset, node.domain) else None


def template_of(model, feed):
    """None unless the model is one node over tensors."""
    if len(model.graph.node) != 1 or not all(isinstance(value, np.ndarray | np.generic) for value in feed.values()):
        return None
    (node,) = model.graph.node
    known = feed | {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    is_random = node.op_type in RANDOM or (node.op_type == "Dropout" and len(node.input) == 3)
    if is_random or node.op_type in APPROXIMATED or any(attribute.HasField("g") for attribute in node.attribute):
        return None
    opset = next(entry.version for entry in model.opset_import if entry.domain == node.domain)
    return Template(node, schema_of(node, opset), [np.asarray(known[name]) if name else None for name in node.input])


@cache
def templates():
    """A list for each operator."""
    found = defaultdict(list)
    models = [(case, case.model()) for case in cases_of("node")]
    samples = [(model, data_sets_of(case, model)[0][0]) for case, model in models if len(model.graph.node) == 1]
    samples += [(built.model, built.feed) for built in (build_case(name, SMALL) for name in CASES)]
    for template in filter(None, (template_of(*sample) for sample in samples)):
        found[template.node.domain, template.node.op_type].append(template)
    return list(found.values())


def formal_at(schema, position):
    return schema.inputs[min(position, len(schema.inputs) - 1)]


def at_schema(template, schema):
    """The operands and attributes, with those that one version takes as the other kind moved over."""
    attributes = {attribute.name: attribute for attribute in template.node.attribute}
    if not schema or schema.since_version == template.schema.since_version:
        return list(template.operands), attributes
    names = [formal_at(template.schema, k).name for k in range(len(template.operands))]
    operands = [array for name, array in zip(names, template.operands) if name not in schema.attributes]
    for name, array in zip(names, template.operands):
        if name in schema.attributes and array is not None:
            kind = schema.attributes[name].type
            if not array.size or array.dtype.kind not in "if" or (kind.name in ("INT", "FLOAT") and array.size > 1):
                raise Unsuitable
            values = array.astype(float if "FLOAT" in kind.name else int).ravel().tolist()
            attributes[name] = helper.make_attribute(name, values if kind.name.endswith("S") else values[0])
    for position, formal in enumerate(schema.inputs):
        if formal.name in attributes and formal.name not in schema.attributes:
            operands += [None] * (position + 1 - len(operands))
            operands[position] = array_of(helper.get_attribute_value(attributes[formal.name]))
    attributes = {name: value for name, value in attributes.items() if name in schema.attributes}
    is_complete = all(name in attributes for name, declared in schema.attributes.items() if declared.required)
    if not is_complete or not schema.min_input <= len(operands) <= schema.max_input:
        raise Unsuitable
    return operands, attributes


def converted(array, dtype):
    if dtype.hasobject or array.dtype.hasobject:
        return array.astype(float).astype(str).astype(object) if dtype.hasobject else None
    wide = np.nan_to_num(array.astype(np.float64), posinf=9, neginf=-9)
    if not is_float(dtype):
        wide = np.round(wide * (5 if is_float(array.dtype) else 1)).clip(-100, 100)
        wide = (np.abs(wide) if dtype.name.startswith("u") else wide).astype(np.int64)
    return np.asarray(wide).astype(dtype)


def resized(array, dims):
    """With the same values, so that they stay in the operator's domain."""
    shape = [dims.get(dim, dim) for dim in array.shape]
    if np.prod(shape) > MAX_REFERENCE_ELEMENTS:
        raise Unsuitable
    return np.asarray(rng.choice(array.ravel(), shape), array.dtype) if dims and array.size else array.copy()


def is_defined(node, arrays, opset):
    """ONNX leaves these open, and the peers trap or agree by chance."""
    first, last = arrays[0], arrays[-1]
    specials = [array[~np.isfinite(array)] for array in (each.astype(float) for each in arrays if is_float(each.dtype))]
    is_open = node.operator.startswith(("Q", "DynamicQ")) or node.operator.removeprefix("Fused") in TRANSFORMED
    if is_open and any(array.size for array in specials):
        return False
    if node.operator in ORDERING and any(np.isnan(array).any() for array in specials):
        return False
    if node.operator in ("Div", "Mod") and not is_float(last.dtype):
        return np.all((last != 0) & (last != -1))
    # The peers go through f64, in which the largest integers round up past their type, and then cast back.
    if node.operator == "Shrink" and not is_float(first.dtype):
        return np.all(first.astype(float) < 2.0**63)
    if node.operator == "TfIdfVectorizer":
        return first.dtype.hasobject == ("pool_strings" in node.attributes)
    if node.operator == "Pow" and not is_float(first.dtype):
        largest = np.abs(first.astype(float)).max(initial=1) ** np.abs(last.astype(float)).max(initial=0)
        return largest < 2**31 and (np.all(first > 0) or np.all((last >= 0) & (last % 1 == 0)))
    if node.operator.startswith("ReduceL") and not is_float(first.dtype):
        return first.size and np.all((first > 0) & (first < 100))
    if node.operator == "OneHot" and opset < 11:
        return np.all(first >= 0)
    if node.operator == "BitShift":
        return np.all(last < 8 * last.itemsize)
    if node.operator in ("Cast", "CastLike") and is_float(first.dtype):
        to = helper.tensor_dtype_to_np_dtype(node.attributes["to"].i) if "to" in node.attributes else last.dtype
        return is_float(to) or np.all(
            (first.astype(float) >= 0) & (first.astype(float) < (100 if to.kind in "iu" else 2))
        )
    return True


def borrowed_node(graph):
    alike = pick(*templates())
    template = pick(*alike)
    opset = {"": graph.opset, "ai.onnx.ml": graph.ml_opset}.get(template.node.domain, 1)
    schema = schema_of(template.node, opset)
    if (template.schema and (not schema or schema.deprecated)) or (schema and not template.schema):
        raise Unsuitable
    arrays, attributes = at_schema(template, schema)
    if chance(0.25) and "hidden_size" not in attributes:
        attributes |= at_schema(pick(*alike), schema)[1]

    # Operands of the first one's type hold data. The others tend to be axes, sizes and indices.
    first = arrays[0] if arrays and arrays[0] is not None else None
    if first is None:
        raise Unsuitable
    allowed = [TYPES[name] for name in sorted(schema.inputs[0].types) if name in TYPES] if schema else [first.dtype]
    is_data = [
        array is not None and (formal_at(schema, k).type_str == schema.inputs[0].type_str if schema else k == 0)
        for k, array in enumerate(arrays)
    ]
    holds_sizes = first.dtype == np.int64 and first.ndim <= 1

    def suits(array):
        has_rank = array.ndim == first.ndim or (len(arrays) == 1 and array.ndim > 0)
        has_features = template.node.domain != "ai.onnx.ml" or (
            array.ndim == first.ndim and array.shape[1:] == first.shape[1:]
        )
        return array.dtype in allowed and has_rank and has_features and array.size <= MAX_REFERENCE_ELEMENTS

    taken = None
    if not holds_sizes and any(suits(value.array) for value in graph.values) and chance(0.75):
        taken = graph.take_value(suits)
        dtype, dims = taken.array.dtype, dict(zip(first.shape, taken.array.shape))
    else:
        dtype = pick(*allowed) if allowed and (first.dtype not in allowed or chance(0.6)) else first.dtype
        dims = {dim: 0 if chance(0.04) else pick(*SIZES) for dim in first.shape if not holds_sizes and chance(0.6)}
        if template.node.domain == "ai.onnx.ml":
            dims = {dim: size for dim, size in dims.items() if dim not in first.shape[1:]}

    operands = []
    for position, array in enumerate(arrays):
        if array is not None:
            is_list = not is_data[position] and array.ndim <= 1 and not is_float(array.dtype)
            array = array if (is_list and chance(0.7)) or array.shape == (1,) else resized(array, dims)
            if is_data[position] and array.dtype != dtype and (array := converted(array, dtype)) is None:
                raise Unsuitable
            # The zeros around a convolution's input meet its weights too.
            is_filter = position > 0 and "Conv" in template.node.op_type
            if is_data[position] and graph.has_specials and array.ndim > 0 and not holds_sizes and not is_filter:
                array = with_specials(array.copy())
            has_open_dims = (is_data[position] and not holds_sizes and array.size > 8) or (
                is_float(array.dtype) and array.ndim > 1
            )
            operands.append(Leaf(array, chance(0.5 if position else 0.05), has_open_dims))
        else:
            operands.append(None)
    arrays = [leaf.array for leaf in operands if leaf]
    if taken:
        operands[0], arrays[0] = taken.expression, taken.array

    if schema and "broadcast" in schema.attributes and arrays[0].shape != arrays[-1].shape:
        shape = arrays[-1].shape
        if len(arrays) != 2 or shape != arrays[0].shape[arrays[0].ndim - len(shape) :]:
            raise Unsuitable
        attributes["broadcast"] = 1
    if (
        template.node.op_type == "PRelu"
        and opset < 7
        and arrays[1].shape not in (arrays[0].shape, arrays[0].shape[1:2])
    ):
        raise Unsuitable
    count = min(len(template.node.output), schema.max_output if schema else 99)
    node = Node(template.node.op_type, template.node.domain, operands, attributes, count)
    if not is_defined(node, arrays, opset):
        raise Unsuitable
    return Result(node, pick(0, *(k for k in range(count) if template.node.output[k])))
