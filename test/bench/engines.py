"""The engines that are compared. Each opens sessions that have ONNX Runtime's `run`."""

import importlib
import os
import subprocess
import sys
import tempfile
import threading
from functools import cache
from pathlib import Path

import onnxruntime

import onnxrule
from support.paths import CACHE
from support.peer import peer_session


class Ours:
    name = "onnxrule"

    def version(self):
        return ""

    def open(self, model, library, threads, callers=1):
        return onnxrule.InferenceSession(library, threads=threads)


class OnnxRuntime:
    name = "ONNX Runtime"

    def version(self):
        return onnxruntime.__version__

    def open(self, model, library, threads, callers=1):
        return peer_session(model, optimize=True, threads=threads)


def install_apart(name, *packages):
    """Installs the packages on first use, without their dependencies, in a folder of their own, and gives that."""
    folder = CACHE / name
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            target = Path(scratch, "packages")
            command = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", target, *packages]
            subprocess.run(command, check=True)
            target.rename(folder)
    return folder


@cache
def import_openvino():
    """Without its dependency that reports usage to its makers."""
    sys.path.append(str(install_apart("openvino", "openvino")))
    return importlib.import_module("openvino")


def hold_openvino_to_avx2():
    """It must not have run anything yet."""
    os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"


class OpenVinoSession:
    def __init__(self, compiled):
        self.compiled, self.local = compiled, threading.local()

    def run(self, names, feed):
        """The outputs are the request's own memory, which spares a copy."""
        if not hasattr(self.local, "request"):
            self.local.request = self.compiled.create_infer_request()
        return self.local.request.infer(feed, share_inputs=True, share_outputs=True).to_tuple()


class OpenVino:
    name = "OpenVINO"

    def version(self):
        return import_openvino().__version__.split("-")[0]

    def open(self, model, library, threads, callers=1):
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",  # its default is bf16 where the CPU has that
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
            "INFERENCE_NUM_THREADS": threads * callers,
            "NUM_STREAMS": str(callers),
            "ENABLE_CPU_PINNING": False,  # the others share this process, and are not pinned
        }
        return OpenVinoSession(import_openvino().Core().compile_model(model, "CPU", settings))
