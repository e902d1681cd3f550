"""Each rule accepts whatever ONNX's schemas of its operator do, at every opset, and has the same defaults."""

import ast
import copy
import re
from collections import defaultdict

import numpy as np
import onnx
import pytest
from onnx.defs import OpSchema

from onnxrule.authoring.database import TYPE_CODES, rule_type_name
from support.rules import operators, ruled_operators, version_at

SCHEMAS = defaultdict(list)
for one in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda schema: schema.since_version):
    SCHEMAS[one.domain, one.name].append(one)

# The kinds in rules that can stand for each type of attribute.
KINDS = {
    "INT": {"int", "bool", "type"},
    "FLOAT": {"float"},
    "STRING": {"string", "type"},
    "TENSOR": {"tensor"},
    "GRAPH": {"graph"},
    "TYPE_PROTO": {"type"},
}
# Its schema admits every type, but it adds elements up, which the specification does not define for strings.
UNDEFINED = {"Col2Im": "lacks the types (string)"}
Option = OpSchema.FormalParameterOption


def type_problems(parameter, port):
    """ONNX writes types as "seq(tensor(float))", and rules as "seq<T>"."""
    if port["type"] == "value":
        return
    containers = re.findall(r"(seq|optional|map)<", port["type"])
    lacking = []
    for text in sorted(parameter.types):
        *outer, element = re.findall(r"\w+", text)
        fits = [word for word in outer if word in ("seq", "optional", "map")] == containers
        if not element.startswith("complex") and not (fits and rule_type_name(element) in port["element_types"]):
            lacking.append(text.removeprefix("tensor"))
    if lacking:
        yield f"lacks the types {' '.join(lacking)}"


def port_problems(role, parameters, ports):
    for k, parameter in enumerate(parameters):
        port = ports[k] if k < len(ports) else ports[-1] if ports and ports[-1]["variadic"] else None
        subject = f"{role} {parameter.name}"
        if port is None:
            yield f"{subject} is missing"
            continue
        if parameter.option == Option.Optional and role == "operand" and not (port["optional"] or port["variadic"]):
            yield f"{subject} should be optional"
        if parameter.option == Option.Variadic and not port["variadic"]:
            yield f"{subject} should be variadic"
        yield from (f"{subject} {problem}" for problem in type_problems(parameter, port))
    for port in ports[len(parameters) :]:
        if not (port["optional"] or port["variadic"]):
            yield f"{role} {port['name']} is not in the schema, so it should be optional"


def same_default(text, proto):
    names = {"true": 1, "false": 0, **TYPE_CODES}
    ours = names[text] if text in names else ast.literal_eval(text)
    theirs = onnx.helper.get_attribute_value(proto)
    if proto.type in (proto.STRING, proto.STRINGS):
        return np.array_equal(np.array(theirs, str), np.array(ours, str))
    if proto.type in (proto.FLOAT, proto.FLOATS):
        return np.array_equal(np.float32(theirs), np.float32(ours))
    return ours == theirs


def attribute_problems(schema, version):
    declared = {attribute["name"]: attribute for attribute in version["attributes"]}
    for name, theirs in sorted(schema.attributes.items()):
        if theirs.type.name.startswith("SPARSE"):
            continue
        ours = declared.pop(name, None)
        if ours is None:
            yield f"attribute {name} is missing"
        elif ours["kind"] not in KINDS[theirs.type.name.removesuffix("S")] or ours["list"] != theirs.type.name.endswith(
            "S"
        ):
            yield f"attribute {name} should be of type {theirs.type.name}"
        elif ours["required"] and not theirs.required:
            yield f"attribute {name} should be optional"
        elif theirs.default_value.name and not (
            ours["default"] and same_default(ours["default"], theirs.default_value)
        ):
            default = onnx.helper.get_attribute_value(theirs.default_value)
            yield f"attribute {name} should default to {default!r}, not {ours['default']}"
    for name, ours in declared.items():
        if ours["required"]:
            yield f"attribute {name} is not in the schema, so it should be optional"


def problems_at(key, opset):
    schema = [schema for schema in SCHEMAS[key] if schema.since_version <= opset][-1]
    version = version_at(key, opset)
    if schema.deprecated:
        return
    if version is None:
        yield "no version covers it"
        return
    yield from port_problems("operand", schema.inputs, version["operands"])
    yield from port_problems("result", schema.outputs, version["results"])
    yield from attribute_problems(schema, version)


@pytest.mark.parametrize("key", sorted(SCHEMAS.keys() & operators().keys()), ids=lambda key: key[1])
def test_signature(key):
    opsets_with = defaultdict(list)
    known = onnx.defs.C.schema_version_map()[key[0]][1]
    for opset in range(SCHEMAS[key][0].since_version, known + 1):
        for problem in problems_at(key, opset):
            if not problem.endswith(UNDEFINED.get(key[1], ())):
                opsets_with[problem].append(opset)
    if opsets_with:
        lines = (f"{key[1]} at opsets {at[0]} to {at[-1]}: {problem}" for problem, at in opsets_with.items())
        pytest.fail("\n".join(lines), pytrace=False)


def test_every_operator_has_a_rule():
    """Gradient differentiates a graph, which is no part of running one."""
    assert SCHEMAS.keys() - ruled_operators() == {("ai.onnx.preview.training", "Gradient")}


def test_notices_differences():
    schema = onnx.defs.get_schema("Gemm")
    version = copy.deepcopy(version_at(("", "Gemm"), schema.since_version))
    version["attributes"] = [
        {**one, "default": "2"} for one in version["attributes"] if one["name"].startswith("trans")
    ]
    version["operands"][0]["element_types"].remove("f64")
    version["operands"][2]["optional"] = False
    assert [*attribute_problems(schema, version), *port_problems("operand", schema.inputs, version["operands"])] == [
        "attribute alpha is missing",
        "attribute beta is missing",
        "attribute transA should default to 0, not 2",
        "attribute transB should default to 0, not 2",
        "operand A lacks the types (double)",
        "operand C should be optional",
    ]
