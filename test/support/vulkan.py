"""Whether there is a Vulkan device to test on, and the settings that turn on Khronos's validation layer."""

import os
import tempfile
from functools import cache
from pathlib import Path

import onnx
import pytest

import onnxrule
from support.command import execute, parse_model

# Any message stops the process, after it is printed.
VALIDATION = {
    "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
    "VK_KHRONOS_VALIDATION_VALIDATE_SYNC": "true",
    "VK_KHRONOS_VALIDATION_REPORT_FLAGS": "error,warn",
    "VK_KHRONOS_VALIDATION_DEBUG_ACTION": "VK_DBG_LAYER_ACTION_LOG_MSG,VK_DBG_LAYER_ACTION_BREAK",
}

# Where this is set, a test that has no device fails and is not skipped.
IS_REQUIRED = bool(os.environ.get("ONNXRULE_REQUIRE_VULKAN"))


@cache
def why_no_device():
    """None if there is one. The driver stays out of this process, which may be about to fork."""
    if not Path(os.environ.get("VK_LAYER_PATH", ""), "VkLayer_khronos_validation.json").exists():
        return "lavapipe and the validation layer are not installed: ./dev installs them if micromamba is on the PATH"
    with tempfile.TemporaryDirectory() as folder:
        model, library = Path(folder, "model.onnx"), Path(folder, "model.so")
        onnx.save(parse_model("g (float[9] x) => (float[9] y) { y = Relu(x) }"), model)
        onnxrule.compile_model(model, library, target="spirv")
        try:
            devices = execute("onnx-run", library, "--list-devices").stdout.splitlines()
        except AssertionError as error:
            return f"Vulkan does not start: {error}"
    return None if any(line.endswith(")") for line in devices) else f"no Vulkan device is usable: {devices}"


def use_vulkan(monkeypatch):
    """Gives the running test a device, under the validation layer."""
    if reason := why_no_device():
        (pytest.fail if IS_REQUIRED else pytest.skip)(reason)
    for name, value in VALIDATION.items():
        monkeypatch.setenv(name, value)
