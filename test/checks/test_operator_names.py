"""What is known about an operator lives in rules/: hand-written C++ names none, in a string or by its class."""

import re

import onnx
import pytest

from support.paths import ROOT
from support.rules import database

ALLOWED = {"Constant", "If", "Loop", "Scan"}
TOKEN = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | \#include[^\n]* | (?<![0-9a-fA-F])'(?:\\.|[^'\\\n])+'
      | R"(?P<fence>\w*)\((?P<raw>.*?)\)(?P=fence)" | "(?P<string>(?:\\.|[^"\\\n])*)"
      | (?P<code>\w+(?:::\w+)*)""",
    re.DOTALL | re.VERBOSE,
)


@pytest.fixture(scope="module")
def operators():
    """ONNX's own, and the internal ones of the rules."""
    names = {schema.name for schema in onnx.defs.get_all_schemas_with_history()}
    return (names | {name for _, name in database().operators}) - ALLOWED


def names_in(source, operators):
    found = set()
    for token in TOKEN.finditer(source):
        if text := token["raw"] or token["string"]:
            # A generator's text may spell a qualified C++ name, such as Container::Optional.
            found.update(re.findall(r"(?<!::)\b\w+", re.sub(r"\\.", " ", text)))
        elif token["code"]:
            # Other dialects have an AddOp too, but are named where they are used.
            *scopes, name = token["code"].split("::")
            if scopes[-1:] in ([], ["onnx"]) and (match := re.fullmatch(r"(\w+?)Op(?:Adaptor|GenericAdaptor)?", name)):
                found.add(match[1])
    return found & operators


def test_hand_written_code_names_no_operator(operators):
    sources = [
        path
        for folder in ("dsl", "gen", "targets", "runtime")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".h", ".c", ".cpp", ".in", ".td")
    ]
    assert ROOT / "targets/import/Import.cpp" in sources
    found = {str(path.relative_to(ROOT)): names_in(path.read_text(), operators) for path in sources}
    assert {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ('if (name == "Conv")', {"Conv"}),
        ('quote(\'"\'); find("onnx.MatMul")', {"MatMul"}),
        ('R"(a "Relu")"', {"Relu"}),
        ("isa<graph::onnx::SoftmaxOp, GemmOp>(op)", {"Softmax", "Gemm"}),
        ('// a "Conv"\nLLVM::AddOp; Op::Add; "Loop"', set()),
    ],
)
def test_the_search_finds_what_it_should(source, names, operators):
    assert names_in(source, operators) == names
