"""The commands that pip installs. This stands outside the package so that starting one does not import NumPy."""

import os
import signal
import sys


def _become(name: str) -> None:
    program = os.path.join(os.path.dirname(__file__), "onnxrule", "bin", name)
    # `--check` needs this environment's packages, even if it is not activated.
    os.environ.setdefault("ONNXRULE_PYTHON", sys.executable)
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(program, [program, *sys.argv[1:]])


def onnx_compile() -> None:
    _become("onnx-compile")


def onnx_run() -> None:
    _become("onnx-run")


def onnxgen() -> None:
    _become("onnxgen")
