"""Runs the RUN lines of the text tests. Start lit on build/test, which says where the tools are."""

import os
import shlex
from pathlib import Path

import lit.formats

tests = Path(__file__).parent
build = Path(config.build)

config.name = "onnxrule"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".onnxrule", ".onnxtxt", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(tests)
config.test_exec_root = str(build / "test")

config.environment["PATH"] = os.pathsep.join([str(build / "bin"), config.llvm_tools, config.environment["PATH"]])
config.environment["PYTHONPATH"] = str(build / "python")
config.environment["ONNXRULE_CACHE_SIZE"] = "0"
config.environment["ONNXRULE_PYTHON"] = config.python
config.environment["XDG_CACHE_HOME"] = str(build / "test/cache")
config.substitutions += [
    ("%rules", shlex.quote(str(tests.parent / "rules"))),
    ("%python", shlex.quote(config.python)),
    ("%run-model", shlex.join([config.python, str(tests / "lit/tools/run_model.py")])),
    ("%to-onnx", shlex.join([config.python, str(tests / "lit/tools/to_onnx.py")])),
]
