#!/usr/bin/env python3
"""Checks and times compiled models on this machine. It needs only Python 3.8 and the device's driver.

Each FOLDER holds model.so, and test_data_set_* folders of input_N.pb and output_N.pb as in ONNX's test data.
`./dev bundle FOLDER` writes such folders, with this script beside them.
"""

from __future__ import annotations

import argparse
import array
import ctypes as c
import itertools
import math
import statistics
import sys
import time
from pathlib import Path
from typing import Any, Iterator  # noqa: UP035

FORMAT_VERSION = 4
# ONNX's element types that are compared as numbers. Others must match bit for bit.
FLOAT_CODES = {1: "f", 11: "d"}


# The structures of onnxrule.h, as far as they are used here.
class Value(c.Structure):
    _fields_ = (
        *(("kind", c.c_int), ("type", c.c_int), ("rank", c.c_size_t), ("dims", c.POINTER(c.c_int64))),
        *(("data", c.c_void_p), ("unused", c.c_void_p * 5)),
    )


class Info(c.Structure):
    _fields_ = (("input_count", c.c_size_t), ("inputs", c.c_void_p), ("output_count", c.c_size_t))


class Options(c.Structure):
    _fields_ = (("threads", c.c_int32), ("pool", c.c_void_p), ("device", c.c_char_p))


class Api(c.Structure):
    _fields_ = (
        ("format_version", c.c_uint32),
        ("info", c.CFUNCTYPE(c.POINTER(Info))),
        ("create", c.CFUNCTYPE(c.c_int, c.c_void_p, c.c_void_p, c.c_char_p)),
        ("destroy", c.CFUNCTYPE(None, c.c_void_p)),
        ("run", c.CFUNCTYPE(c.c_int, c.c_void_p, *[c.c_void_p, c.c_size_t] * 2, c.c_void_p, c.c_char_p)),
        ("release", c.CFUNCTYPE(None, c.c_void_p, c.c_size_t)),
        ("unused", c.c_void_p * 3),
        ("device_name", c.CFUNCTYPE(c.c_char_p, c.c_void_p)),
    )


def read_varint(data: bytes, position: int) -> tuple[int, int]:
    value = 0
    for shift in itertools.count(0, 7):
        value |= (data[position] & 127) << shift
        position += 1
        if data[position - 1] < 128:
            break
    return value, position


def fields_of(data: bytes) -> Iterator[tuple[int, Any]]:
    """The numbers and values of a Protocol Buffers message's fields."""
    position = 0
    while position < len(data):
        key, position = read_varint(data, position)
        number, position = read_varint(data, position)
        if key & 7 not in (0, 2):
            raise ValueError("it is not an ONNX tensor")
        yield key >> 3, data[position : position + number] if key & 7 else number
        position += number if key & 7 else 0


class Tensor:
    def __init__(self, path: Path) -> None:
        fields = list(fields_of(path.read_bytes()))
        self.dims = [value for number, value in fields if number == 1]
        by_number = dict(fields)
        if not {2, 9} <= by_number.keys() or not all(isinstance(dim, int) for dim in self.dims):
            raise ValueError(f"{path} is not a tensor with raw data, as onnx.numpy_helper writes")
        self.type: int = by_number[2]
        self.data: bytes = by_number[9]

    def as_value(self) -> Value:
        dims = (c.c_int64 * len(self.dims))(*self.dims)
        return Value(0, self.type, len(self.dims), dims, c.cast(c.c_char_p(self.data), c.c_void_p))

    def distance_to(self, value: Value) -> float:
        """The largest difference, relative to the largest magnitude of this one."""
        if (value.kind, value.type, value.dims[: value.rank]) != (0, self.type, self.dims):
            return math.inf
        actual = c.string_at(value.data, len(self.data))
        if actual == self.data or self.type not in FLOAT_CODES:
            return 0 if actual == self.data else math.inf
        ours, theirs = (array.array(FLOAT_CODES[self.type], data) for data in (actual, self.data))
        gaps = [abs(x - y) for x, y in zip(ours, theirs) if x != y and not (math.isnan(x) and math.isnan(y))]
        scale = max((abs(y) for y in theirs if math.isfinite(y)), default=0) or 1
        return float(max(gaps, default=0) / scale) if math.isfinite(sum(gaps)) else math.inf


class Model:
    def __init__(self, path: Path, device: str | None) -> None:
        get_api = c.CDLL(str(path.resolve())).onnxrule_get_api
        get_api.restype = c.POINTER(Api)
        self.api, self.handle, self.error = get_api().contents, c.c_void_p(), c.create_string_buffer(1024)
        if self.api.format_version != FORMAT_VERSION:
            raise ValueError("it was made by another version of onnx-compile")
        options = Options(device=None if device is None else device.encode())
        self.check(self.api.create(c.byref(options), c.byref(self.handle), self.error))
        self.info = self.api.info().contents
        self.outputs = (Value * self.info.output_count)()

    def check(self, status: int) -> None:
        if status != 0:
            raise ValueError(self.error.value.decode(errors="replace"))

    def run(self, inputs: c.Array[Value]) -> float:
        """Sets `outputs`, and gives the milliseconds that it took."""
        self.api.release(self.outputs, len(self.outputs))
        start = time.perf_counter()
        self.check(self.api.run(self.handle, inputs, len(inputs), self.outputs, len(self.outputs), None, self.error))
        return 1e3 * (time.perf_counter() - start)

    def close(self) -> None:
        self.api.release(self.outputs, len(self.outputs))
        self.api.destroy(self.handle)


def check_data_set(model: Model, folder: Path, options: argparse.Namespace) -> bool:
    tensors = [Tensor(folder / f"input_{k}.pb") for k in range(model.info.input_count)]
    inputs = (Value * len(tensors))(*(tensor.as_value() for tensor in tensors))
    model.run(inputs)
    error = max(Tensor(folder / f"output_{k}.pb").distance_to(value) for k, value in enumerate(model.outputs))
    limit = folder.with_name("tolerance")
    matches = bool(error <= (float(limit.read_text()) if limit.exists() else options.tolerance))
    times: list[float] = []
    while len(times) < 3 or sum(times) < 1e3 * options.seconds:
        times.append(model.run(inputs))
    device = model.api.device_name(model.handle).decode() or "the CPU"
    print(
        f"{folder.parent.name}/{folder.name} {'matches' if matches else 'DIFFERS'} (error {error:.0e}):",
        f"median {statistics.median(times):.3f} ms on {device}",
        flush=True,
    )
    return matches


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER", help="by default, those beside this script")
    parser.add_argument("--device", help="a position among the devices, or part of a name")
    parser.add_argument("--seconds", type=float, default=1, help="how long to time each data set")
    parser.add_argument("--tolerance", type=float, default=5e-4, help="for folders without a file named 'tolerance'")
    options = parser.parse_args()
    folders = options.folders or [path.parent for path in sorted(Path(__file__).parent.glob("*/model.so"))]
    if not folders:
        parser.error("no folder is given, and none with a model.so stands beside this script")
    failures = 0
    for folder in folders:
        try:
            data_sets = sorted(folder.glob("test_data_set_*"))
            if not data_sets:
                raise ValueError("it has no test_data_set_* folder")
            model = Model(folder / "model.so", options.device)
            failures += sum(not check_data_set(model, each, options) for each in data_sets)
            model.close()
        except (OSError, ValueError, IndexError, AttributeError) as error:
            print(f"{folder.name} FAILED: {error}", flush=True)
            failures += 1
    print(f"{failures} failures")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
