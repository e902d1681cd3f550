"""onnxgen new"""

import re

import onnx
import pytest

from onnxrule.authoring.database import Database
from onnxrule.authoring.scaffold import start_rule
from support.command import execute


def test_versions_attributes_and_defaults():
    text = execute("onnxgen", "new", "Squeeze").stdout
    assert re.findall("(?m)^op .*", text) == [
        "op Squeeze<T: any>(data: T, axes?: i64) -> (squeezed: T) since 13 {",
        "op Squeeze<T: any>(data: T; axes?: [int]) -> (squeezed: T) since 1 until 13 {",
    ]
    assert "alpha: float = 0.01)" in start_rule("LeakyRelu")
    assert start_rule("ZipMap").startswith('domain "ai.onnx.ml"\n')


def test_the_start_of_every_operator_checks(tmp_path):
    names = sorted({(schema.domain, schema.name) for schema in onnx.defs.get_all_schemas_with_history()})
    for domain, name in names:
        text = re.sub(r"(?m)^domain.*\n\n", "", start_rule(f"{domain or 'ai.onnx'}.{name}"))
        (tmp_path / f"{name}.onnxrule").write_text(f'domain "copy.{domain}"\n\n{text}')
    execute("onnxgen", "check", "--strict", tmp_path)
    execute("onnxgen", "fmt", "--check", tmp_path)
    assert {(f"copy.{domain}", name) for domain, name in names} <= Database([tmp_path]).operators.keys()


@pytest.mark.parametrize(("name", "message"), [("Sqeeze", "did you mean 'Squeeze'?"), ('a"b.C', "is not the name")])
def test_unusable_names(name, message):
    assert message in execute("onnxgen", "new", name, status=1).stderr
