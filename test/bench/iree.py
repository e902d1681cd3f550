"""IREE's Vulkan back end. It runs in a process of its own, since it may crash or hang."""

import hashlib
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import onnx

from bench.engines import install_apart
from support.graphs import required_inputs

VERSION = "3.14.0"
COMPILE_SECONDS = 900


class IreeFailure(Exception):
    pass


def packages():
    return install_apart("iree", f"iree-base-compiler=={VERSION}", f"iree-base-runtime=={VERSION}")


def with_shapes_of(model, feed):
    for value in required_inputs(model):
        for dim, size in zip(value.type.tensor_type.shape.dim, feed[value.name].shape):
            dim.dim_value = size
    return model


def run_tool(module, *arguments):
    command, environment = [sys.executable, "-m", module, *arguments], {**os.environ, "PYTHONPATH": str(packages())}
    try:
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=COMPILE_SECONDS)
    except subprocess.TimeoutExpired:
        raise IreeFailure(f"does not compile in {COMPILE_SECONDS} s") from None
    if done.returncode != 0:
        reason = next((line for line in done.stderr.splitlines() if "error" in line.lower()), "it crashed")
        raise IreeFailure(f"does not compile: {reason.partition('error: ')[2][:120] or reason[:120]}")


def compile_for(path, feed, options):
    """Gives it the feed's shapes, which is its best case. Results are kept, since compiling takes long."""
    key = repr((path.stat().st_mtime, [value.shape for value in feed.values()], options))
    module = packages() / f"{path.parent.name}-{hashlib.sha256(key.encode()).hexdigest()[:12]}.vmfb"
    if not module.exists():
        with tempfile.TemporaryDirectory(dir=module.parent) as folder:
            fixed, text, result = (Path(folder, name) for name in ("model.onnx", "model.mlir", "model.vmfb"))
            onnx.save(with_shapes_of(onnx.load(path), feed), fixed)
            run_tool("iree.compiler.tools.import_onnx", fixed, "-o", text)
            flags = ["--iree-hal-target-device=vulkan", "--iree-opt-level=O3", *options]
            run_tool("iree.compiler.tools.scripts.iree_compile", text, *flags, "-o", result)
            result.rename(module)
    return module


def to_host(runtime, array):
    """Its own `to_host` hands NumPy's memory to the driver, which lavapipe refuses for its alignment."""
    device, view = array._device, array._buffer_view
    staging = device.allocator.allocate_buffer(
        memory_type=int(runtime.MemoryType.HOST_LOCAL | runtime.MemoryType.DEVICE_VISIBLE),
        allowed_usage=int(runtime.BufferUsage.TRANSFER_TARGET | runtime.BufferUsage.MAPPING_SCOPED),
        allocation_size=view.get_buffer().byte_length(),
    )
    semaphore = device.create_semaphore(0)
    start, end = (runtime.HalFence.create_at(semaphore, value) for value in (0, 1))
    device.queue_copy(view.get_buffer(), staging, wait_semaphores=start, signal_semaphores=end)
    end.wait()
    return staging.map().asarray(view.shape, array.dtype).copy()


def serve(module, inputs, connection):
    """Answers each request with the seconds of one run, from arrays to arrays, and its outputs."""
    sys.path.append(str(packages()))
    try:
        from iree import runtime

        loaded = runtime.load_vm_flatbuffer_file(str(module), driver="vulkan")
        names = loaded.vm_module.function_names
        function = loaded[next(name for name in names if not name.startswith("_") and "$" not in name)]
        while connection.recv():
            start = time.perf_counter()
            results = function(*inputs)
            outputs = [to_host(runtime, each) for each in (results if isinstance(results, tuple) else [results])]
            connection.send((time.perf_counter() - start, outputs))
    except Exception as error:  # IREE's errors have no narrower base class.
        connection.send(str(error))


class IreeSession:
    """Runs one feed."""

    def __init__(self, path, feed, options, deadline):
        module = compile_for(path, feed, options)
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(module, list(feed.values()), theirs))
        self.process.start()
        theirs.close()
        self.deadline = deadline

    def timed_run(self):
        try:
            self.connection.send(True)
            if not self.connection.poll(self.deadline):
                raise IreeFailure(f"gives no result in {self.deadline:g} s")
            answer = self.connection.recv()
        except (EOFError, ConnectionError):
            raise IreeFailure("crashes") from None
        if isinstance(answer, str):
            raise IreeFailure(f"fails: {' '.join(answer.split())[:160]}")
        return answer

    def close(self):
        self.process.kill()
        self.process.join()
