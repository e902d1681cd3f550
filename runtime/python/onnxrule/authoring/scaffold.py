"""`onnxgen new`"""

import difflib
import re
import textwrap
from collections.abc import Container, Iterable
from dataclasses import dataclass

import numpy as np
import onnx
from onnx.defs import OpSchema

from onnxrule.authoring.database import TYPE_CODES, rule_type_name
from onnxrule.errors import InvalidArgument

# As in rules/std/types.onnxrule, the largest first.
TYPE_SETS = {
    "number": "f16 bf16 f32 f64 i8 i16 i32 i64 u8 u16 u32 u64",
    "integer": "i8 i16 i32 i64 u8 u16 u32 u64",
    "real": "f16 bf16 f32 f64",
    "signed": "i8 i16 i32 i64",
    "unsigned": "u8 u16 u32 u64",
    "index": "i32 i64",
}
ATTRIBUTE_TYPES = {"INT": "int", "FLOAT": "float", "STRING": "string", "TENSOR": "tensor", "GRAPH": "graph"}
KEYWORDS = "let var fn if else match for while in and or not verify true false none inf nan"
Option = OpSchema.FormalParameterOption

WITHOUT_SCHEMA = """\
## Say here what it computes.
op {name}<T: real>(X: T; alpha: float = 1.0) -> (Y: T) since 1 {{
  shape Y = X.shape
  lower Y[*i] = alpha * X[*i]

  example {name}([1.0, 2.0]; alpha = 2.0) == [2.0, 4.0]
}}
"""


def identifier(name: str) -> str:
    name = re.sub(r"\W", "_", name)
    return f"{name}_" if name in KEYWORDS.split() else name


def element_types(allowed: Iterable[str]) -> str:
    """ONNX writes types as "seq(tensor(float))". Rules have no complex numbers."""
    names = {rule_type_name(re.findall(r"\w+", text)[-1]) for text in allowed if "complex" not in text}
    if names >= {*TYPE_SETS["number"].split(), "bool", "string"} - {"bf16"}:
        return "any"
    parts = []
    for set_name, members in TYPE_SETS.items():
        if names >= set(members.split()):
            parts.append(set_name)
            names -= set(members.split())
    return " | ".join(parts + [name for name in TYPE_CODES if name in names])


def port_type(parameter: OpSchema.FormalParameter) -> str:
    nestings = {tuple(re.findall(r"(seq|optional|map)\(", text)) for text in parameter.types}
    nesting = nestings.pop()
    if nestings or "map" in nesting:
        return "value"
    text = element_types(parameter.types) if "(" in parameter.type_str else identifier(parameter.type_str)
    for container in reversed(nesting):
        text = f"{container}<{text}>"
    return text


def port(parameter: OpSchema.FormalParameter, taken: Container[str] = ()) -> str:
    mark = {Option.Optional: "?", Option.Variadic: "..."}.get(parameter.option, "")
    return f"{identifier(parameter.name)}{'_' * (parameter.name in taken)}{mark}: {port_type(parameter)}"


def literal(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, bytes):
        return '"' + re.sub(r'(["\\{}])', r"\\\1", value.decode()) + '"'
    return str(np.float32(value)) if isinstance(value, float) else str(value)


def attribute(declared: OpSchema.Attribute) -> str | None:
    """None for a sparse tensor, which rules cannot take."""
    form = str(declared.type).removeprefix("AttrType.")
    kind = "type" if form == "TYPE_PROTO" else ATTRIBUTE_TYPES.get(form.removesuffix("S"))
    if kind is None:
        return None
    kind = f"[{kind}]" if form.endswith("S") else kind
    if declared.default_value.name:
        return f"{declared.name}: {kind} = {literal(onnx.helper.get_attribute_value(declared.default_value))}"
    return f"{declared.name}{'' if declared.required else '?'}: {kind}"


@dataclass
class Version:
    """Opsets in a row whose schemas differ at most in their types. `schema` is the last."""

    schema: OpSchema
    since: int
    until: int | None = None

    def ports(self) -> str:
        attributes = ", ".join(filter(None, (attribute(one) for _, one in sorted(self.schema.attributes.items()))))
        operands = ", ".join(port(one, self.schema.attributes) for one in self.schema.inputs)
        results = ", ".join(map(port, self.schema.outputs))
        return f"({operands}{'; ' * bool(attributes)}{attributes}) -> ({results})"

    def signature(self) -> str:
        used = set(re.findall(r"(?:: |<)(\w+)", self.ports()))
        variables = ", ".join(
            f"{identifier(one.type_param_str)}: {element_types(one.allowed_type_strs)}"
            for one in self.schema.type_constraints
            if identifier(one.type_param_str) in used
        )
        opsets = f"since {self.since}" + (f" until {self.until}" if self.until else "")
        text = f"op {self.schema.name}{f'<{variables}>' if variables else ''}{self.ports()} {opsets} {{"
        # A line may end after a comma or a semicolon, or before the arrow.
        glued = re.sub(r"(?<![,;]) (?!->)", "\0", text)
        lines = textwrap.fill(glued, 120, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False)
        return lines.replace("\0", " ")

    def body(self) -> str:
        lines = []
        for result in self.schema.outputs:
            name = identifier(result.name)
            if result.option == Option.Variadic or not re.fullmatch(r"(?!value)[\w |]+", port_type(result)):
                lines.append(f'  lower {name} = error("{name} is not written yet")')
            else:
                lines.append(f'  shape {name} = error("the shape of {name} is not written yet")')
                lines.append(f'  lower {name}[*i] = error("element {{i}} of {name} is not written yet")')
        return "\n".join(lines)


def versions_of(schemas: list[OpSchema]) -> list[Version]:
    """The newest first."""
    versions: list[Version] = []
    for schema in sorted(schemas, key=lambda one: one.since_version):
        version = Version(schema, schema.since_version)
        if versions and not schema.deprecated and versions[-1].ports() == version.ports():
            versions[-1].schema = schema
        elif not schema.deprecated or not versions:
            if versions:
                versions[-1].until = version.since
            versions.append(version)
    return versions[::-1]


def start_rule(qualified_name: str) -> str:
    domain, _, name = qualified_name.rpartition(".")
    if not re.fullmatch(r"([\w.-]+\.)?[A-Za-z_]\w*", qualified_name, re.ASCII) or identifier(name) != name:
        raise InvalidArgument(f"'{qualified_name}' is not the name of an operator, such as Mish or com.example.Swish")
    everything = onnx.defs.get_all_schemas_with_history()
    schemas = [one for one in everything if one.name == name and domain in ("", one.domain or "ai.onnx")]
    if not schemas and not domain:
        close = difflib.get_close_matches(name, {one.name for one in everything}, 1)
        advice = f"did you mean '{close[0]}'? " if close else ""
        raise InvalidArgument(f"ONNX has no operator {name}; {advice}for one of your own, write com.example.{name}")
    domain = min(one.domain for one in schemas) if schemas else domain
    heading = f'domain "{domain}"\n\n' if domain else ""
    if not schemas:
        return heading + WITHOUT_SCHEMA.format(name=name)
    versions = versions_of([one for one in schemas if one.domain == domain])
    rules = [f"{version.signature()}\n{version.body()}\n}}\n" for version in versions]
    return f"{heading}## Say here what it computes.\n" + "\n".join(rules)
