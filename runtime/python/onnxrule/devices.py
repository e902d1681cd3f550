"""The GPUs of a model that was compiled for one."""

import os
from typing import NamedTuple

from onnxrule import _native
from onnxrule.compiler import StrPath


class Device(NamedTuple):
    name: str
    kind: str
    """In the order of preference: discrete, integrated, virtual, other or software."""
    obstacle: str
    """Why the model cannot use it. Empty if it can."""


class DeviceCounts(NamedTuple):
    """What one run asks of the GPU, as in the C API's `onnxrule_device_counts`."""

    launches: int
    barriers: int
    submissions: int
    recordings: int
    bytes_to_device: int
    bytes_from_device: int
    kernel_bytes: int


def list_devices(library: StrPath) -> list[Device]:
    """The devices of a compiled model's target. A position in the list, or part of a name, chooses one."""
    return [Device(*fields) for fields in _native.list_devices(os.fsencode(library))]
