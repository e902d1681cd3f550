"""onnxgen as a program: files, limits and its JSON."""

import json
import re
import subprocess

import pytest

from support.paths import ROOT

LANGUAGE = ROOT / "test/dsl/pass/language.onnxrule"
SAME = "op Same(X: f32) -> (Y: f32) since 1 = X\n"


def onnxgen(*arguments, cwd=None):
    return subprocess.run(
        ["onnxgen", *arguments], cwd=cwd, capture_output=True, text=True, errors="replace", check=False
    )


def run_on(folder, text, *command):
    (folder / "a.onnxrule").write_bytes(text.encode())
    return onnxgen(*command, "--alone", "a.onnxrule", cwd=folder)


def test_bom_crlf_and_tabs_change_nothing(tmp_path):
    clean = LANGUAGE.read_text()
    assert run_on(tmp_path, clean, "emit", "clean").returncode == 0
    windows = "\ufeff" + re.sub(r"(?m)^  ", "\t", clean).replace("\n", "\r\n").rstrip()
    assert run_on(tmp_path, windows, "emit", "windows").returncode == 0
    assert (tmp_path / "windows/a.cpp").read_text() == (tmp_path / "clean/a.cpp").read_text()


def test_the_caret_follows_tabs_and_wide_characters(tmp_path):
    lines = run_on(tmp_path, 'fn f() =\n\t"é" ++ x', "check").stderr.splitlines()
    assert lines[:3] == ["a.onnxrule:2:9: error: unknown name 'x'", '\t"é" ++ x', "\t       ^"]


@pytest.mark.parametrize(
    "piece",
    ["(", "[", "{", "-", "not ", "x + ", "x ?? ", "x < ", "x[", "sum(k < ", "fn() => ", '"{', "if x { 1 } else "],
)
def test_deep_nesting_is_refused(tmp_path, piece):
    result = run_on(tmp_path, "fn f(x) = " + piece * 20000 + "x", "check")
    assert result.returncode == 1
    assert "nests more than 128 deep" in result.stderr


def test_long_chains_of_calls_are_refused(tmp_path):
    text = "".join(f"fn step{i}(x) = step{i + 1}(x)\n" for i in range(1000)) + "fn step1000(x) = x"
    assert "calls nest more than 64 deep" in run_on(tmp_path, text, "check").stderr


def test_work_does_not_double_with_each_level(tmp_path):
    text = (
        "".join(f"fn step{i}(x) = [step{i + 1}((x, 1)), step{i + 1}((x, x))]\n" for i in range(60))
        + "fn step60(x) = x\n"
    )
    text += "fn g(x) = " + "any(k < " * 25 + "1" + ") { x }.type.bits" * 25
    assert run_on(tmp_path, text, "check").returncode == 0


def test_unusable_paths_are_named(tmp_path):
    assert "no such file or folder: absent" in onnxgen("check", "absent", cwd=tmp_path).stderr
    assert "no .onnxrule file in" in onnxgen("check", tmp_path).stderr
    assert "larger than 1 MiB" in run_on(tmp_path, "#" * 2**20 + "\n", "check").stderr
    (tmp_path / "a-b.onnxrule").touch()
    (tmp_path / "a_b.onnxrule").touch()
    assert "would both be written" in onnxgen("emit", "out", "a-b.onnxrule", "a_b.onnxrule", cwd=tmp_path).stderr


def test_an_edit_rewrites_only_its_own_code(tmp_path):
    (tmp_path / "user.onnxrule").write_text("op Twice(X: f32) -> (Y: f32) since 1 = twice(X)\n")

    def emit(text):
        assert run_on(tmp_path, text, "emit", "out", "user.onnxrule").returncode == 0
        return {path.name: path.stat().st_mtime_ns for path in (tmp_path / "out").iterdir()}

    before = emit("fn twice(x) = x + x\n")
    after = emit("fn other() = 1\nfn twice(x, factor = 2) = factor * x\n")
    assert [name for name in before if before[name] != after[name]] == ["a.cpp"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("[[1, -2], [3, 4]]", ("i64", [2, 2], [[1, -2], [3, 4]])),
        ("[1, 0.5, -0.0, -inf]", ("f32", [4], [1, 0.5, "-0.0", "-inf"])),
        ("tensor(18446744073709551615, u64)", ("u64", [], 2**64 - 1)),
        ("-9223372036854775808", ("i64", [], -(2**63))),
        ("tensor(i < 2, j < 2) { 2 * i + j }", ("i64", [2, 2], [[0, 1], [2, 3]])),
        ("tensor(i < 2, j < 0, k < 4) { 0.0 }", ("f32", [2, 0, 4], [])),
        (r'repeat("a\"\{", 2) ++ ["é"]', ("string", [3], ['a"{', 'a"{', "é"])),
    ],
)
def test_examples_are_dumped_as_data(tmp_path, written, expected):
    (example,) = json.loads(run_on(tmp_path, f"{SAME}example Same(1.0) == {written}", "dump").stdout)["examples"]
    (tensor,) = example["expected"]
    assert (tensor["type"], tensor["shape"], tensor["values"]) == expected
