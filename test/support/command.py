"""Runs programs, and writes the models that they take."""

import subprocess

import onnx


def execute(*command, cwd=None, status=0, timeout=120, env=None):
    """Asserts the exit status, and gives the finished process."""
    done = subprocess.run(
        [str(word) for word in command], cwd=cwd, capture_output=True, text=True, timeout=timeout, env=env
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def parse_model(graph):
    """From a graph in ONNX's text syntax."""
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 21, "ai.onnx.ml" : 5]>' + graph)
