"""Runs every snippet of the tutorial and of the language reference."""

import re
import subprocess
import sys

from support.command import execute
from support.paths import ROOT


def snippets_of(page):
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", (ROOT / "docs" / page).read_text())


def run_session(session, folder):
    """Each `$` line is a command, and the lines after it are what it prints, where `...` stands for anything."""
    for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", session):
        done = subprocess.run(
            command, shell=True, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        # This machine may lack a device.
        printed = re.sub(r"(?m)^\w+: only compiled for.*\n", "", done.stdout)
        pattern = re.escape(shown).replace(re.escape(", spirv, rocm"), "(, spirv)?(, rocm)?")
        pattern = pattern.replace(re.escape("...\n"), r"(.*\n)*?")
        assert re.fullmatch(pattern, printed), f"{command} printed\n{printed}"
        assert bool(done.returncode) == ("error: " in shown), command


def test_the_tutorial(tmp_path):
    snippets = snippets_of("tutorial.md")
    assert {language for language, _ in snippets} == {"onnxrule", "python", "console"}
    for language, text in snippets:
        if language == "onnxrule":
            (tmp_path / text.split()[1]).write_text(text)
        elif language == "python":
            execute(sys.executable, "-c", text, cwd=tmp_path)
        else:
            run_session(text, tmp_path)
    execute("onnxgen", "fmt", "--check", tmp_path)


def test_the_language_reference(tmp_path):
    snippets = snippets_of("language.md")
    assert all(language == "onnxrule" and re.search("example|rewrite", text) for language, text in snippets)
    file = tmp_path / "reference.onnxrule"
    file.write_text("\n".join(['domain "com.example"\n', *(text for _, text in snippets)]))
    execute("onnxgen", "fmt", "--check", file)
    execute("onnxgen", "check", "--strict", file)
    execute("onnxgen", "test", "--target=cpu", file)
