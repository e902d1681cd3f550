"""Runs a model with its inputs and outputs up against pages that cannot be touched."""

import ctypes
import mmap

import numpy as np

from onnxrule import OrtValue

LIBC = ctypes.CDLL(None)


def guarded(array, at_end):
    """A copy that has such a page right after it, or else right before it."""
    if array.dtype.hasobject or not array.size:
        return array
    page = mmap.PAGESIZE
    room = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for offset in (0, page + room):
        assert LIBC.mprotect(ctypes.c_void_p(memory.ctypes.data + offset), page, 0) == 0
    start = page + at_end * (room - array.nbytes)
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def run_guarded(session, feed, like):
    """`like` has the outputs' shapes and types. It runs once for each side."""
    for at_end in (False, True):
        binding = session.io_binding()
        for name, array in feed.items():
            binding.bind_cpu_input(name, guarded(array, at_end))
        for port, array in zip(session.get_outputs(), like):
            if array.dtype.hasobject:
                binding.bind_output(port.name)
            else:
                binding.bind_ortvalue_output(port.name, OrtValue(guarded(np.zeros_like(array), at_end)))
        session.run_with_iobinding(binding)
    return binding.copy_outputs_to_cpu()
