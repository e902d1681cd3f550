from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from onnxrule.options import RunOptions

# The name, the kinds from the outermost in, the element type, a map's key type, and the shape.
_Port = tuple[str, list[int], int, int, list[int | str | None]]

version: str

def list_devices(path: bytes, /) -> list[tuple[str, str, str]]: ...

class DeviceTensor:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def numpy(self) -> np.ndarray[Any, Any]: ...

class Session:
    def __init__(self, path: bytes, threads: int, device: str | None, /) -> None: ...
    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
        keep_on_device: Sequence[str] | None = None,
    ) -> list[Any]: ...
    def _count_device_work(self, feed: Mapping[str, Any], kept: Sequence[str] | None, /) -> tuple[int, ...]: ...
    def _device_name(self) -> str: ...
    def _metadata(self) -> tuple[str, str, str, str, str, int, dict[str, str]]: ...
    def _run_into(
        self, feed: Mapping[str, Any], arrays: Sequence[np.ndarray[Any, Any] | None], options: RunOptions | None, /
    ) -> list[Any]: ...
    # The inputs, the outputs and the overridable initializers.
    def _ports(self) -> tuple[list[_Port], list[_Port], list[_Port]]: ...
