"""A loaded model."""

import os
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from onnxrule import _native
from onnxrule.compiler import StrPath, compile_model
from onnxrule.devices import DeviceCounts
from onnxrule.errors import Error, InvalidArgument
from onnxrule.metadata import ModelMetadata, read_metadata
from onnxrule.options import GraphOptimizationLevel, RunOptions, SessionOptions
from onnxrule.types import NodeArg, describe_port

_PROVIDER = "CPUExecutionProvider"
_LIBRARY_MAGIC = b"\x7fELF"

Providers = Sequence[str | tuple[str, Mapping[str, Any]]]


def get_available_providers() -> list[str]:
    return [_PROVIDER]


def _check_providers(providers: Providers | None) -> None:
    names = [provider if isinstance(provider, str) else provider[0] for provider in providers or ()]
    if names and _PROVIDER not in names:
        raise InvalidArgument(f"none of the providers {names} is available; the only one is {_PROVIDER}")


class InferenceSession(_native.Session):
    """Compiles an ONNX model, or loads a library that onnx-compile made. Any number of threads may run it at once.

    `threads`, `optimize` and `dims` take the place of what `sess_options` says. `device` is a position in
    `list_devices` or part of a name. See `compile_model` for the rest.
    """

    def __init__(
        self,
        path_or_bytes: StrPath | bytes,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        target: str = "cpu",
        threads: int | None = None,
        optimize: bool | None = None,
        cpu: str | None = None,
        arch: str | None = None,
        dims: Mapping[str, int] | None = None,
        precision: str | None = None,
        device: int | str | None = None,
    ) -> None:
        _check_providers(providers)
        self._options = options = sess_options or SessionOptions()
        self._metadata = ModelMetadata()
        if threads is None:
            threads = options.intra_op_num_threads
        if threads < 0:
            raise InvalidArgument(f"threads is {threads}, but must be positive, or 0 for one on each CPU")

        with tempfile.TemporaryDirectory(prefix="onnxrule-") as folder:
            if isinstance(path_or_bytes, bytes):
                source = Path(folder, "model.onnx")
                source.write_bytes(path_or_bytes)
            else:
                source = Path(path_or_bytes)
            with source.open("rb") as stream:
                if stream.read(len(_LIBRARY_MAGIC)) == _LIBRARY_MAGIC:
                    if cpu or arch or dims or precision or optimize is not None:
                        raise InvalidArgument("the model is already compiled, so options for compiling cannot apply")
                    library = source
                else:
                    if optimize is None:
                        optimize = options.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL
                    library = Path(folder, "model.so")
                    dims = options.dims if dims is None else dims
                    compile_model(
                        source, library, target=target, optimize=optimize, cpu=cpu, arch=arch, dims=dims, precision=precision
                    )
                    self._metadata = read_metadata(stream)
            super().__init__(os.fsencode(library), threads, None if device is None else str(device))

    def get_device_name(self) -> str:
        """Empty if the model uses no GPU."""
        return self._device_name()

    def count_device_work(
        self, input_feed: Mapping[str, Any], keep_on_device: Sequence[str] | None = None
    ) -> DeviceCounts:
        """Runs the model, and says what that asked of the GPU."""
        return DeviceCounts(*self._count_device_work(input_feed, keep_on_device))

    def get_inputs(self) -> list[NodeArg]:
        return [describe_port(*port) for port in self._ports()[0]]

    def get_outputs(self) -> list[NodeArg]:
        return [describe_port(*port) for port in self._ports()[1]]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """There are none, since initializers are compiled in."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        """Empty for a session made from a compiled library."""
        return self._metadata

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return get_available_providers()

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {_PROVIDER: {}}

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        _check_providers(providers)

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on another thread, which then calls `callback(outputs, user_data, error)`. `error` is "" on success."""
        feed = dict(input_feed)

        def work() -> None:
            try:
                outputs, message = self.run(output_names, feed, run_options), ""
            except Error as error:
                outputs, message = [], str(error)
            callback(outputs, user_data, message)

        threading.Thread(target=work).start()
