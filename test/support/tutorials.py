"""Runs what is in examples/, on a copy outside the checkout."""

import shutil
import sys

from support.command import execute
from support.paths import ROOT

SPECIES = "setosa\nvirginica\n"


def copy_example(name, parent):
    """Gives its folder, with iris.onnx in it."""
    folder = shutil.copytree(ROOT / "examples" / name, parent / name)
    execute(sys.executable, ROOT / "examples/make_iris.py", cwd=folder)
    return folder


def build_with_cmake(folder, prefix):
    """Gives what the program prints."""
    # GNU ld does not escape spaces in its list of dependencies, which would have every build link again.
    options = [f"-Donnxrule_ROOT={prefix}", "-DCMAKE_LINK_DEPENDS_USE_LINKER=OFF"]
    execute("cmake", "-B", "build", "-GNinja", *options, cwd=folder)
    execute("cmake", "--build", "build", cwd=folder)
    return execute(folder / "build/classify").stdout


def run_with_both_imports(script, folder, python=sys.executable, env=None):
    """What a Python example prints, and what it prints with ONNX Runtime's import."""
    text = (ROOT / "examples/python" / script).read_text()
    assert text.count("onnxrule") == 1
    (folder / "ours.py").write_text(text)
    (folder / "theirs.py").write_text(text.replace("onnxrule", "onnxruntime"))
    return [execute(python, name, cwd=folder, env=env, timeout=300).stdout for name in ("ours.py", "theirs.py")]
