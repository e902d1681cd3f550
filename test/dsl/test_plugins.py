"""Rules of one's own, and the options that show what rules do."""

import shutil
import textwrap

import numpy as np
import onnx
import pytest

import onnxrule
from support.command import execute
from support.paths import ROOT

RULES = """\
domain "com.example"

# The library has a function of this name too, which its own rules go on using.
fn relu(x) = x + 100

op Lift(X: f32) -> (Y: f32) since 1 {
  verify X.shape[0] > 1 else "too short"
  lower Y = Relu(map(fn(x) => relu(square(x)), X))
}

rewrite drop_negations: Neg(Neg(x)) when x.rank == 1 and x.shape[0] > 2 => x
"""


def save(path, graph):
    onnx.save(onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 21, "com.example" : 1]>' + graph), path)
    return path


@pytest.fixture(scope="module")
def rules(tmp_path_factory):
    path = tmp_path_factory.mktemp("rules") / 'my "own" $rules.onnxrule'
    path.write_text(RULES)
    return path


@pytest.fixture
def lift(tmp_path):
    return save(tmp_path / "lift.onnx", "g (float[n] x) => (float[n] y) { y = com.example.Lift(x) }")


def lifted(model, rules):
    return onnxrule.InferenceSession(model, rules=rules).run(None, {"x": np.float32([1, -2])})[0].tolist()


def test_an_edit_is_seen_and_only_a_new_plugin_needs_a_compiler(lift, tmp_path, monkeypatch):
    rules = tmp_path / "own/a.onnxrule"
    rules.parent.mkdir()
    rules.write_text(RULES)
    assert lifted(lift, rules) == [101, 104]
    rules.write_text(RULES.replace("100", "200"))
    assert lifted(lift, [rules.parent]) == [201, 204]

    program = shutil.which("onnx-compile")
    monkeypatch.setenv("PATH", str(tmp_path))
    execute(program, lift, "--rules", rules)
    rules.write_text(RULES.replace("100", "300"))
    with pytest.raises(onnxrule.CompileError, match=r"need a C\+\+23 compiler, but there is no 'c\+\+'"):
        lifted(lift, [rules.parent])


def test_errors_name_the_node_and_the_line(lift, rules):
    with pytest.raises(
        onnxrule.CompileError, match=r'node "Lift:y" \(Lift\): too short \[rule at .*\$rules.onnxrule:7,'
    ):
        onnxrule.InferenceSession(lift, rules=rules, dims={"n": 1})
    with pytest.raises(onnxrule.RunError, match=r'y \(Lift\): too short \[rule at my "own" \$rules.onnxrule:7\]'):
        onnxrule.InferenceSession(lift, rules=rules).run(None, {"x": np.float32([1])})


def test_faulty_rules_are_reported(lift, tmp_path):
    rules = tmp_path / "a.onnxrule"
    with pytest.raises(onnxrule.CompileError, match="no such file"):
        lifted(lift, rules)
    rules.write_text(RULES.replace("square", "sqare") + "op Other(X: f32) -> (Y: f32) = X\n")
    with pytest.raises(
        onnxrule.CompileError, match=r"(?s)a.onnxrule:8:\d+: error: unknown name 'sqare'.*have 2 errors"
    ):
        lifted(lift, rules)
    assert "would overwrite the rules" in execute("onnx-compile", lift, "--rules", rules, "-o", rules, status=1).stderr


@pytest.mark.parametrize("compiler", ["c++", "clang++-22"])
def test_every_construct_links(compiler, tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", compiler)
    model = save(tmp_path / "a.onnx", "g (float[2] x) => (float[2] y) { y = Neg(x) }")
    rules = tmp_path / "a.onnxrule"
    rules.write_text('domain "com.example"\n' + (ROOT / "test/dsl/pass/language.onnxrule").read_text())
    execute("onnx-compile", model, "--rules", rules)


def test_an_edited_library_file_reaches_the_rules_that_use_it(tmp_path):
    shutil.copytree(ROOT / "rules", tmp_path / "rules")
    edited = tmp_path / "rules/std/statistics.onnxrule"
    model = save(
        tmp_path / "a.onnx",
        "g (float[1, 2, 3] x) => (float[1, 2, 3] y) { y = MeanVarianceNormalization <axes = [2]> (x) }",
    )
    assert not execute("onnx-compile", model, "--rules", edited).stderr
    edited.write_text(edited.read_text().replace("{\n", '{\n  print("edited")\n'))
    assert 'Normalization:y": edited' in execute("onnx-compile", model, "--rules", edited).stderr


def test_seeing_and_steering_rewrites(rules, tmp_path):
    model = save(
        tmp_path / "a.onnx",
        """g (float[3] p, float[2] q, float[n] r) => (float[3] p2, float[2] q2, float[n] r2, float[3] s1, float[3] s2) {
            p1 = Neg(p)  p2 = Neg(p1)  q1 = Neg(q)  q2 = Neg(q1)  r1 = Neg(r)  r2 = Neg(r1)  s1 = Neg(p)  s2 = Neg(s1)
        }""",
    )

    def log(*options, status=0):
        done = execute("onnx-compile", model, "--rules", rules, "--emit=lowered", *options, status=status)
        return [line.split(": ", 1)[1].removeprefix("drop_negations ") for line in done.stderr.splitlines()]

    assert log("--log-rewrites") == ['fired at node "Neg:p2"']
    assert log("--why", "drop_negations")[1::2] == [
        'fired at node "Neg:p2"',
        'did not fire at node "Neg:q2": `x.shape[0] > 2` is false',
        'did not fire at node "Neg:r2": `x.shape[0] > 2` is not known to hold',
        'did not fire at node "Neg:s2": the result of Neg has other uses, and is not marked `shared`',
    ]
    assert not log("--log-rewrites", "--disable-rewrite", "drop_negations")
    assert log("--why=pad_into_conv") == ["pad_into_conv was never tried: nothing in the model calls Conv"]
    assert "did you mean 'drop_negations'?" in log("--why=drop_negation", status=1)[0]


def test_the_picture(tmp_path):
    model = save(
        tmp_path / "a.onnx", "g (float[n, 4] x, float[4, 8] w) => (float[n, 8] y) { p = MatMul(x, w) y = Relu(p) }"
    )
    named = onnx.load(model)
    named.graph.node[0].name = 'a "b"\\'
    onnx.save(named, model)
    assert textwrap.dedent(
        execute("onnx-compile", model, "--emit=dot").stdout.split("10];\n")[1][:-2]
    ).splitlines() == [
        'n0 [label="x", shape=ellipse];',
        'n1 [label="w", shape=ellipse];',
        r'n2 [label="a \"b\"\\\nRelu:y\n(reduction)", fillcolor=lightsalmon];',
        'n3 [label="y", shape=ellipse];',
        'n0 -> n2 [label="f32[n, 4]"];',
        'n1 -> n2 [label="f32[4, 8]"];',
        'n2 -> n3 [label="f32[n, 8]"];',
    ]
