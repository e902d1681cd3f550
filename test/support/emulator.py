"""Runs hand-written gfx1100 assembly on the emulator, through HIP's functions."""

import ctypes as c
import tempfile
from pathlib import Path

import numpy as np

from support.command import execute
from support.paths import BUILD

# Each thread has this many words in memory, which it loads into its first registers and stores again at the end.
WORDS = 32

# s[0:1] is the address of that memory, s2 the workgroup's number, v40 the thread's number and v41 its offset.
KERNEL = """
.text
.globl {name}
.p2align 8
.type {name},@function
{name}:
  s_load_b64 s[0:1], s[0:1], 0
  v_mov_b32 v40, v0
  v_lshlrev_b32 v41, 7, v0
  {loads}
  {body}
  s_mov_b64 exec, s[100:101]
  {stores}
  s_endpgm
.size {name}, . - {name}
.rodata
.p2align 6
.amdhsa_kernel {name}
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size 8
  .amdhsa_group_segment_fixed_size 1024
  .amdhsa_private_segment_fixed_size 16
  .amdhsa_enable_private_segment 1
  .amdhsa_wavefront_size32 {is_short}
  .amdhsa_float_denorm_mode_32 3
  .amdhsa_next_free_vgpr 48
  .amdhsa_next_free_sgpr 102
.end_amdhsa_kernel
"""
METADATA = """  - {{.name: {name}, .symbol: {name}.kd, .kernarg_segment_size: 8, .kernarg_segment_align: 8,
      .group_segment_fixed_size: 1024, .private_segment_fixed_size: 16, .wavefront_size: {wave},
      .sgpr_count: 102, .vgpr_count: 48, .max_flat_workgroup_size: 128}}
"""


class Fault(Exception):
    pass


def hip(name, *arguments):
    library = c.CDLL(str(BUILD / "emulator/libamdhip64.so"))
    library.hipGetErrorString.restype = c.c_char_p
    if status := library[f"hip{name}"](*arguments):
        raise Fault(library.hipGetErrorString(status).decode())


def created(name, *arguments):
    """The handle that a function writes to its first argument."""
    handle = c.c_void_p()
    hip(name, c.byref(handle), *arguments)
    return handle


def assemble(bodies, wave=32, edit=lambda source: source):
    """A code object with the kernels "k0", "k1" and so on. A semicolon ends an instruction."""
    quads = [(f"v[{first}:{first + 3}]", f"s[0:1] offset:{4 * first}") for first in range(0, WORDS, 4)]
    loads = "s_mov_b64 s[100:101], exec\n" + "\n".join(f"global_load_b128 {data}, v41, {at}" for data, at in quads)
    stores = "\n".join(f"global_store_b128 v41, {data}, {at}" for data, at in quads)
    source, metadata = ".amdhsa_code_object_version 5\n", ""
    for number, body in enumerate(bodies):
        parts = {"name": f"k{number}", "body": body.replace(";", "\n"), "is_short": int(wave == 32), "wave": wave}
        source += KERNEL.format(loads=loads, stores=stores, **parts)
        metadata += METADATA.format(**parts)
    source += f".amdgpu_metadata\namdhsa.version: [1, 2]\namdhsa.kernels:\n{metadata}.end_amdgpu_metadata\n"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.s").write_text(edit(source))
        machine = ["-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1100", f"-mattr=+real-true16,+wavefrontsize{wave}"]
        execute("llvm-mc", *machine, "-filetype=obj", "k.s", "-o", "k.o", cwd=folder)
        execute("ld.lld", "-shared", "k.o", "-o", "k.hsaco", cwd=folder)
        return Path(folder, "k.hsaco").read_bytes()


def launch(module, number, registers, groups=1):
    """`registers` has a row for each of the first registers, and a column for each thread. Gives them all back."""
    threads = registers.shape[1]
    buffer, stream = created("HostMalloc", c.c_size_t(4 * WORDS * threads), 0), created("StreamCreateWithFlags", 0)
    try:
        memory = np.ctypeslib.as_array(c.cast(buffer, c.POINTER(c.c_uint32)), (threads, WORDS)).T
        memory[:] = 0
        memory[: len(registers)] = registers
        size = c.c_size_t(c.sizeof(buffer))
        extra = (c.c_void_p * 5)(1, c.addressof(buffer), 2, c.addressof(size), 3)
        function = created("ModuleGetFunction", module, f"k{number}".encode())
        hip("ModuleLaunchKernel", function, groups, 1, 1, threads, 1, 1, 0, stream, None, extra)
        hip("StreamSynchronize", stream)
        return memory.copy()
    finally:
        hip("StreamDestroy", stream)
        hip("HostFree", buffer)


def run(body, *registers, threads=32, groups=1, **options):
    """Runs one kernel, whose first registers hold these values or arrays."""
    rows = np.array([np.broadcast_to(values, threads) for values in registers], np.uint32).reshape(-1, threads)
    return launch(created("ModuleLoadData", assemble([body], **options)), 0, rows, groups)
