"""Compiles ONNX models ahead of time, and runs them through the interface of ONNX Runtime."""

from onnxrule._native import DeviceTensor
from onnxrule._native import version as __version__
from onnxrule.binding import IOBinding, OrtValue
from onnxrule.compiler import compile_model
from onnxrule.devices import Device, DeviceCounts, list_devices
from onnxrule.errors import CompileError, Error, InternalError, InvalidArgument, LoadError, RunError, Stopped
from onnxrule.metadata import ModelMetadata
from onnxrule.options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    disable_telemetry_events,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from onnxrule.session import InferenceSession, get_available_providers, get_device
from onnxrule.types import NodeArg

__all__ = [
    "CompileError",
    "Device",
    "DeviceCounts",
    "DeviceTensor",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InternalError",
    "InvalidArgument",
    "LoadError",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunError",
    "RunOptions",
    "SessionOptions",
    "Stopped",
    "__version__",
    "compile_model",
    "disable_telemetry_events",
    "get_available_providers",
    "get_device",
    "list_devices",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]
