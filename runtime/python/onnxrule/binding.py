"""ONNX Runtime's OrtValue and IOBinding, over NumPy's arrays."""

import ctypes
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from onnxrule.errors import InvalidArgument
from onnxrule.options import RunOptions
from onnxrule.types import dtype_of, element_of, tensor_type

if TYPE_CHECKING:
    from onnxrule.session import InferenceSession

Array = np.ndarray[Any, Any]


def _check_device(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise InvalidArgument(f"the device is '{device_type}', but must be 'cpu'; see run's keep_on_device for a GPU")


def _dtype(element_type: Any) -> np.dtype[Any]:
    """From ONNX's number for a type, or whatever NumPy takes."""
    return dtype_of(element_type) if isinstance(element_type, int) else np.dtype(element_type)


def _view(element_type: Any, shape: Sequence[int] | None, address: int) -> Array:
    if element_type is None or shape is None:
        raise InvalidArgument("a buffer needs an element type and a shape")
    dtype = _dtype(element_type)
    size = math.prod(shape) * dtype.itemsize
    if dtype.hasobject or min(shape, default=0) < 0 or (size and not address):
        raise InvalidArgument(f"address {address:#x} cannot hold elements of {dtype} in shape {list(shape)}")
    return np.ndarray(tuple(shape), dtype, memoryview((ctypes.c_char * size).from_address(address)) if size else None)


class OrtValue:
    """An input or output. One that is made from an array shares its memory."""

    def __init__(self, value: Any) -> None:
        self._value = value

    @classmethod
    def ortvalue_from_numpy(cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0) -> Self:
        _check_device(device_type)
        return cls(np.asarray(numpy_obj))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> Self:
        return cls(data.view(dtype_of(onnx_element_type)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> Self:
        _check_device(device_type)
        return cls(np.zeros(tuple(shape), _dtype(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> Self:
        return cls(np.from_dlpack(data))

    def numpy(self) -> Array:
        if not isinstance(self._value, np.ndarray):
            raise InvalidArgument(f"the value is a {type(self._value).__name__}, and not a tensor")
        return self._value

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray)

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list) and all(isinstance(item, np.ndarray) for item in self._value)

    def device_name(self) -> str:
        return "cpu"

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def element_type(self) -> int:
        return element_of(self.numpy().dtype)

    def data_type(self) -> str:
        return tensor_type(self.element_type())

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def update_inplace(self, data: "Array | OrtValue") -> None:
        mine, given = self.numpy(), np.asarray(data)
        if (mine.dtype, mine.shape) != (given.dtype, given.shape):
            raise InvalidArgument(
                f"the buffer is {mine.dtype}{list(mine.shape)}, but the value is {given.dtype}{list(given.shape)}"
            )
        mine[...] = given

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()


class IOBinding:
    """Inputs and outputs for `run_with_iobinding`. Inputs are read at each run, and bound buffers written directly."""

    def __init__(self, session: "InferenceSession") -> None:
        self._positions = {port.name: position for position, port in enumerate(session.get_outputs())}
        self._session = session
        self._feed: dict[str, Any] = {}
        self._buffers: dict[str, OrtValue | None] = {}
        self._results: list[Any] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        self._feed[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._feed[name] = ortvalue._value

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        """The memory must outlive the binding."""
        _check_device(device_type)
        self._feed[name] = _view(element_type, shape, buffer_ptr)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without `buffer_ptr`, each run allocates the output."""
        _check_device(device_type)
        self._bind(name, None if buffer_ptr is None else OrtValue(_view(element_type, shape, buffer_ptr)))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._bind(name, ortvalue)

    def clear_binding_inputs(self) -> None:
        self._feed.clear()

    def clear_binding_outputs(self) -> None:
        self._buffers.clear()
        self._results = []

    def synchronize_inputs(self) -> None:
        """There is nothing to wait for, since a run is over when it returns."""

    synchronize_outputs = synchronize_inputs

    def get_outputs(self) -> list[OrtValue]:
        """Those of the last run, in the order in which they were bound."""
        return [OrtValue(result) for result in self._results]

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [result.copy() if isinstance(result, np.ndarray) else result for result in self._results]

    def _bind(self, name: str, buffer: OrtValue | None) -> None:
        if name not in self._positions:
            raise InvalidArgument(f"the model has no output '{name}'; its outputs are {list(self._positions)}")
        self._buffers[name] = buffer

    def _run(self, session: "InferenceSession", options: RunOptions | None) -> None:
        if session is not self._session:
            raise InvalidArgument("the binding belongs to another session")
        if not self._buffers:
            raise InvalidArgument("no output is bound")
        arrays: list[Array | None] = [None] * len(self._positions)
        for name, buffer in self._buffers.items():
            arrays[self._positions[name]] = buffer.numpy() if buffer else None
        outputs = session._run_into(self._feed, arrays, options)
        for name, buffer in self._buffers.items():
            position = self._positions[name]
            # The run passed over a buffer that is strided, is also an input, or does not fit.
            if buffer and outputs[position] is not arrays[position]:
                try:
                    buffer.update_inplace(outputs[position])
                except InvalidArgument as error:
                    raise InvalidArgument(f"output '{name}': {error}") from None
                outputs[position] = arrays[position]
        self._results = [outputs[self._positions[name]] for name in self._buffers]
