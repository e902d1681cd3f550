"""The emulator's masks, lanes, barriers and matrix layouts, as AMD's manuals give them, and all that it refuses."""

import ctypes as c
import signal
import sys

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy.testing import assert_array_equal

from support.command import execute
from support.differential import integers
from support.emulator import Fault, created, hip, run

LANES = np.arange(64)
MASKS = {32: {"bits": "b32", "vcc": "vcc_lo", "exec": "exec_lo"}, 64: {"bits": "b64", "vcc": "vcc", "exec": "exec"}}


@pytest.mark.parametrize("wave", [32, 64])
def test_lanes_leave_a_loop_one_by_one(wave):
    loop = "1:; v_cmpx_lt_u32 v0, v40; s_cbranch_execz 2f; v_add_nc_u32 v0, 3, v0; s_branch 1b; 2:"
    assert_array_equal(run(loop, 0, threads=64, wave=wave)[0], -(-LANES // 3) * 3)


@pytest.mark.parametrize("wave", [32, 64])
def test_both_arms_of_a_branch(wave):
    saved = "s4" if wave == 32 else "s[4:5]"
    code = """v_cmp_gt_u32 {vcc}, 40, v40; s_and_saveexec_{bits} {0}, {vcc}; v_mov_b32 v0, 1
              s_xor_{bits} {exec}, {exec}, {0}; v_mov_b32 v0, 2""".format(saved, **MASKS[wave])
    assert_array_equal(run(code, threads=50, wave=wave)[0], np.where(LANES[:50] < 40, 1, 2))


def test_inactive_lanes_compare_as_false():
    code = "s_mov_b32 exec_lo, 0xf0; v_cmp_eq_u32 s4, v0, v0; v_readfirstlane_b32 s5, v40; s_mov_b32 exec_lo, -1"
    assert_array_equal(run(code + "; v_mov_b32 v0, s4; v_mov_b32 v1, s5")[:2, 0], [0xF0, 4])


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("ds_swizzle_b32 v0, v40 offset:0x401f", LANES ^ 16),
        ("ds_swizzle_b32 v0, v40 offset:0x0038", LANES & 56 | 1),
        ("v_mov_b32 v1, 4 * 37; ds_bpermute_b32 v0, v1, v40", LANES & 32 | 5),
        ("s_mov_b64 exec, -2; ds_swizzle_b32 v0, v1 offset:0x041f", np.where(LANES < 2, 0, 9)),
        ("v_permlane64_b32 v0, v40", LANES ^ 32),
        ("v_readlane_b32 s4, v40, 45; v_writelane_b32 v0, s4, 33", np.where(LANES == 33, 45, 0)),
        ("v_mbcnt_lo_u32_b32 v0, -1, 0; v_mbcnt_hi_u32_b32 v0, -1, v0", LANES),
        ("scratch_store_b32 off, v40, off offset:12; scratch_load_b32 v0, v1, off offset:3", LANES),
    ],
)
def test_lanes_of_a_long_wave(code, expected):
    assert_array_equal(run(code, 0, 9, threads=64, wave=64)[0], expected)


def test_a_long_jump():
    code = "s_getpc_b64 s[4:5]; s_add_u32 s4, s4, 16; s_addc_u32 s5, s5, 0; s_setpc_b64 s[4:5]; v_mov_b32 v0, 1"
    assert run(code, 7)[0, 0] == 7


EXCHANGE = "v_lshlrev_b32 v1, 2, v40; ds_store_b32 v1, v40; {}; v_xor_b32 v1, 0x100, v1; ds_load_b32 v0, v1"


def test_waves_meet_at_a_barrier():
    assert_array_equal(run(EXCHANGE.format("s_barrier"), threads=128)[0], np.arange(128) ^ 64)


def test_each_workgroup_has_its_number():
    assert run("v_lshl_or_b32 v0, v0, 4, s2", 0, groups=5)[0, 0] == 0x01234


@pytest.mark.parametrize(("name", "dtype"), [("f16", np.float16), ("bf16", bfloat16)])
def test_matrix_layout(name, dtype):
    a, b, addend = (integers(-9, 9, 16, 16) for _ in range(3))
    lanes, registers = LANES[:32], np.arange(8)[:, None]
    rows_of_a = np.ascontiguousarray(a[lanes % 16], dtype).view(np.uint32).T
    columns_of_b = np.ascontiguousarray(b.T[lanes % 16], dtype).view(np.uint32).T
    places = (2 * registers + lanes // 16, lanes % 16)
    code = f"v_wmma_f32_16x16x16_{name} v[24:31], v[0:7], v[8:15], v[16:23]"
    result = run(code, *rows_of_a, *columns_of_b, *addend[places].astype(np.float32).view(np.uint32))
    assert_array_equal(result[24:].view(np.float32), (a @ b + addend)[places])


WMMA = "v_wmma_f32_16x16x16_f16 v[16:23], v[0:7], v[8:15], v[16:23]"


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("v_sin_f32 v0, v0", "'v_sin_f32_e32 v0, v0': the opcode is unknown"),
        ("v_add_f32 v0, v0, v0 mul:2", "the modifier mul is unknown"),
        ("v_mul_u32_u24 v0, v0, v0 clamp", "the opcode is unknown"),
        (".long 0xffffffff", "the bytes are no instruction"),
        ("v_mov_b32 v48, 0", "descriptor asks for only 48 vector registers"),
        ("global_load_b32 v0, v41, s[0:1] offset:125", "4 bytes at .* is outside every allocation"),
        ("global_store_b8 v41, v0, s[0:1] offset:-1", "outside every allocation"),
        ("s_load_b32 s4, s[0:1], 2", "not aligned"),
        ("ds_load_b64 v[0:1], v0 offset:1020", "outside the workgroup's LDS"),
        ("scratch_load_b32 v0, off, off offset:16", "outside the lane's scratch memory"),
        (EXCHANGE.format("s_nop 0"), "two waves race for the LDS"),
        ("v_cmp_gt_u32 vcc_lo, 32, v40; s_cbranch_vccz 1f; s_barrier; 1:", "a barrier that not all waves reach"),
        ("v_cmp_gt_u32 vcc_lo, 32, v40; s_cbranch_vccz 1f; s_barrier; 1: s_barrier", "not all waves reach"),
        ("1: s_branch 1b", "spent its step budget"),
        ("s_branch 1000", "goes to no instruction"),
        (f"v_mov_b32 v0, v40; {WMMA}", "hold different factors"),
        (f"s_mov_b32 exec_lo, 1; {WMMA}", "needs a whole wave"),
    ],
)
def test_faults(code, reason, monkeypatch):
    monkeypatch.setenv("ONNXRULE_EMULATOR_STEPS", "1000")
    with pytest.raises(Fault, match=reason):
        run(code, threads=128)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("denorm_mode_32 3", "denorm_mode_32 0", "floats other than IEEE's"),
        ("object_version 5", "object_version 6", "not of version 5"),
        (".wavefront_size: 32", ".wavefront_size: 64", "contradicts its descriptor"),
        ("workgroup_size: 128", "workgroup_size: 16", "does not suit the metadata"),
        ("s_endpgm", "s_nop 0", "ran past the kernel's end"),
        (".rodata", ".data\n.quad missing\n.rodata", "missing is undefined"),
    ],
)
def test_bad_code_objects(old, new, reason):
    with pytest.raises(Fault, match=reason):
        run("", edit=lambda source: source.replace(old, new))


def test_a_copy_waits_for_its_stream_and_stays_inside_its_allocation():
    pinned, device = created("HostMalloc", c.c_size_t(8), 0), created("Malloc", c.c_size_t(4))
    stream = created("StreamCreateWithFlags", 0)
    c.memset(pinned, 0, 8)
    hip("MemcpyAsync", pinned, device, c.c_size_t(4), 4, stream)
    assert c.string_at(pinned, 8) == bytes(8)
    hip("StreamSynchronize", stream)
    assert c.string_at(pinned, 8) == b"\xff" * 4 + bytes(4)
    hip("MemcpyAsync", pinned, device, c.c_size_t(5), 4, stream)
    with pytest.raises(Fault, match="outside every allocation"):
        hip("StreamSynchronize", stream)


def test_the_host_cannot_read_device_memory():
    script = """import ctypes as c, resource
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
address = c.c_void_p()
assert c.CDLL("libamdhip64.so").hipMalloc(c.byref(address), c.c_size_t(4)) == 0
c.string_at(address, 4)"""
    execute(sys.executable, "-c", script, status=-signal.SIGSEGV)
