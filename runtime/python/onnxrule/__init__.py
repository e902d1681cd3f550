"""Compiles ONNX models ahead of time, and runs them through the interface of ONNX Runtime."""

from onnxrule._native import DeviceTensor
from onnxrule.compiler import compile_model
from onnxrule.devices import Device, DeviceCounts, list_devices
from onnxrule.errors import CompileError, Error, InternalError, InvalidArgument, LoadError, RunError
from onnxrule.metadata import ModelMetadata
from onnxrule.options import ExecutionMode, GraphOptimizationLevel, RunOptions, SessionOptions
from onnxrule.session import InferenceSession, get_available_providers
from onnxrule.types import NodeArg

__all__ = [
    "CompileError",
    "Device",
    "DeviceCounts",
    "DeviceTensor",
    "Error",
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InternalError",
    "InvalidArgument",
    "LoadError",
    "ModelMetadata",
    "NodeArg",
    "RunError",
    "RunOptions",
    "SessionOptions",
    "compile_model",
    "get_available_providers",
    "list_devices",
]
