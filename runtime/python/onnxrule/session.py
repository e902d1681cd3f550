"""A loaded model."""

import os
import tempfile
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from onnxrule import _native
from onnxrule.binding import IOBinding, OrtValue
from onnxrule.cache import compile_and_load
from onnxrule.compiler import CompileOptions, StrPath, arguments_for
from onnxrule.devices import DeviceCounts
from onnxrule.errors import Error, InvalidArgument
from onnxrule.metadata import ModelMetadata
from onnxrule.options import GraphOptimizationLevel, RunOptions, SessionOptions
from onnxrule.types import NodeArg, describe_port

_PROVIDER = "CPUExecutionProvider"
_LIBRARY_MAGIC = b"\x7fELF"

Providers = Sequence[str | tuple[str, Mapping[str, Any]]]


def get_available_providers() -> list[str]:
    return [_PROVIDER]


def get_device() -> str:
    return "CPU"


def _check_providers(providers: Providers | None) -> None:
    names = [provider if isinstance(provider, str) else provider[0] for provider in providers or ()]
    if names and _PROVIDER not in names:
        warnings.warn(f"none of the providers {names} is available, so {_PROVIDER} is used", stacklevel=3)


def _is_library(model: Path | bytes) -> bool:
    if isinstance(model, bytes):
        return model.startswith(_LIBRARY_MAGIC)
    with model.open("rb") as stream:
        return stream.read(len(_LIBRARY_MAGIC)) == _LIBRARY_MAGIC


class InferenceSession(_native.Session):
    """Compiles an ONNX model, or loads a library that onnx-compile made. Any number of threads may run it at once.

    `threads`, `optimize` and `dims` take the place of what `sess_options` says. `device` is a position in
    `list_devices` or part of a name. The other keywords are those of `compile_model`.
    """

    def __init__(
        self,
        path_or_bytes: StrPath | bytes,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        threads: int | None = None,
        device: int | str | None = None,
        disabled_optimizers: object = None,
        enable_fallback: object = None,
        **options: Unpack[CompileOptions],
    ) -> None:
        _check_providers(providers)
        self._options = settings = sess_options or SessionOptions()
        if threads is None:
            threads = settings.intra_op_num_threads
        if threads < 0:
            raise InvalidArgument(f"threads is {threads}, but must be positive, or 0 for one on each CPU")
        model = path_or_bytes if isinstance(path_or_bytes, bytes) else Path(path_or_bytes).absolute()

        arguments = None
        if not _is_library(model):
            if options.get("optimize") is None:
                options["optimize"] = settings.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL
            if options.get("dims") is None:
                options["dims"] = settings.dims
            arguments = arguments_for(options)
        elif arguments_for(options | {"target": None}):
            raise InvalidArgument("the model is already compiled, so options for compiling cannot apply")
        self._open(model, arguments, threads, None if device is None else str(device))

    def _open(self, model: Path | bytes, arguments: list[str] | None, threads: int, device: str | None) -> None:
        """`arguments` are the compiler's, or None if the model is a library."""
        self._recipe = model, arguments, threads, device

        def load(library: Path) -> None:
            _native.Session.__init__(self, os.fsencode(library), threads, device)

        if arguments is not None:
            compile_and_load(model, arguments, load)
        elif isinstance(model, Path):
            load(model)
        else:
            with tempfile.TemporaryDirectory(prefix="onnxrule-") as folder:
                Path(folder, "model.so").write_bytes(model)
                load(Path(folder, "model.so"))

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the path or bytes that the session was made from, so that it suits the CPU that loads it."""
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open(*self._recipe)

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
        """Those that were named as `overridable`. A feed may leave them out."""
        return [describe_port(*port) for port in self._ports()[2]]

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(*self._metadata())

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

    def disable_fallback(self) -> None:
        """Without effect, since there is one provider."""

    enable_fallback = disable_fallback

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        iobinding._run(self, run_options)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [OrtValue(output) for output in self.run(output_names, input_dict_ort_values, run_options)]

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
