"""The emulator's instructions one by one. The expected values follow from the definitions in AMD's ISA manuals."""

import numpy as np
import pytest
from numpy import float16 as f16
from numpy import float64 as f64
from numpy import inf, nan
from numpy import int64 as i64

from support.emulator import assemble, created, launch

SIGNALING_NAN, SUBNORMAL, ALL = 0x7FA00000, 1, 0xFFFFFFFF


def halves(low, high):
    return np.array([low, high], f16).view(np.uint32)[0]


# An instruction, its inputs, and its results. The inputs are in v0 and up, and also in s4 and up. A scalar instruction
# leaves its result in s10, followed by SCC, and a vector instruction in v10, followed by lane 0's bit of VCC.
# SCC and VCC start at 1, and s10 and v10 at 0x11112222.
SCALAR = [
    ("s_add_u32 s10, s4, s5", [ALL, 2], [1, 1]),
    ("s_add_i32 s10, s4, s5", [-1, 2], [1, 0]),
    ("s_add_i32 s10, s4, s5", [2**31 - 1, 1], [-(2**31), 1]),
    ("s_addc_u32 s10, s4, s5", [5, 6], [12, 0]),
    ("s_sub_u32 s10, s4, s5", [1, 2], [-1, 1]),
    ("s_sub_i32 s10, s4, s5", [1, 2], [-1, 0]),
    ("s_subb_u32 s10, s4, s5", [2, 2], [-1, 1]),
    ("s_lshl2_add_u32 s10, s4, s5", [3, 1], [13, 0]),
    ("s_mul_i32 s10, s4, s5", [0, 4], [0, 1]),
    ("s_mul_hi_u32 s10, s4, s5", [ALL, 4], [3]),
    ("s_mul_hi_i32 s10, s4, s5", [-1, 4], [-1]),
    ("s_min_i32 s10, s4, s5", [-1, 4], [-1, 1]),
    ("s_min_u32 s10, s4, s5", [-1, 4], [4, 0]),
    ("s_abs_i32 s10, s4", [-(2**31)], [-(2**31), 1]),
    ("s_movk_i32 s10, 0x8001", [], [-32767]),
    ("s_addk_i32 s10, 0xffff", [], [0x11112221, 0]),
    ("s_mulk_i32 s10, 0xffff", [], [-0x11112222]),
    ("s_and_not1_b32 s10, s4, s5", [0b1100, 0b1010], [0b0100, 1]),
    ("s_or_not1_b32 s10, s4, s5", [0, ALL], [0, 0]),
    ("s_lshl_b32 s10, s4, s5", [1, 33], [2]),
    ("s_lshl_b64 s[10:11], s[4:5], s6", [i64(1), 33], [i64(2**33), 1]),
    ("s_ashr_i64 s[10:11], s[4:5], s6", [i64(-(2**40)), 36], [i64(-16)]),
    ("s_bfe_u32 s10, s4, 0x80004", [0xABCD], [0xBC]),
    ("s_bfe_i32 s10, s4, 0x80004", [0xABCD], [0xBC - 256]),
    ("s_bfe_i64 s[10:11], s[4:5], 0x200000", [-5, 0], [i64(-5)]),
    ("s_bfm_b32 s10, s4, s5", [3, 4], [0x70]),
    ("s_bitset1_b32 s10, s4", [31], [0x91112222]),
    ("s_brev_b32 s10, s4", [6], [0x60000000]),
    ("s_bcnt1_i32_b64 s10, s[4:5]", [i64(-2)], [63, 1]),
    ("s_clz_i32_u64 s10, s[4:5]", [i64(0)], [-1]),
    ("s_cls_i32 s10, s4", [0xFFFF0000], [16]),
    ("s_sext_i32_i8 s10, s4", [0x180], [-128]),
    ("s_pack_hl_b32_b16 s10, s4, s5", [0xAAAABBBB, 0xCCCCDDDD], [0xDDDDAAAA]),
    ("s_cselect_b32 s10, s4, s5", [7, 8], [7]),
    ("s_mov_b64 s[10:11], -16", [], [i64(-16)]),
    ("s_mov_b64 s[10:11], 0x80000000", [], [i64(2**31)]),
    ("s_mov_b64 s[10:11], 0.5", [], [f64(0.5)]),
    ("s_mov_b32 s10, -4.0", [], [-4.0]),
    ("s_mov_b32 s10, 0.15915494", [], [0x3E22F983]),
    ("s_cmp_lt_i32 s4, s5", [0, -1], [0x11112222, 0]),
    ("s_cmp_ge_u32 s4, s5", [0, -1], [0x11112222, 0]),
    ("s_cmpk_gt_u32 s4, 0xffff", [5], [0x11112222, 0]),
    ("s_cmpk_lt_i32 s4, 0xffff", [5], [0x11112222, 0]),
    ("s_bitcmp1_b32 s4, 2", [0b1011], [0x11112222, 0]),
]
VECTOR = [
    ("v_add_co_u32 v10, vcc_lo, v0, v1", [1, 2], [3, 0]),
    ("v_add_co_ci_u32 v10, vcc_lo, v0, v1, vcc_lo", [ALL, 0], [0, 1]),
    ("v_sub_co_ci_u32 v10, vcc_lo, v0, v1, vcc_lo", [5, 4], [0, 0]),
    ("v_subrev_co_ci_u32 v10, vcc_lo, v0, v1, vcc_lo", [5, 4], [-2, 1]),
    ("v_subrev_nc_u32 v10, v0, v1", [5, 4], [-1]),
    ("v_sub_nc_u32 v10, v0, v1 clamp", [4, 5], [0]),
    ("v_subrev_nc_u32 v10, v0, v1 clamp", [5, 4], [0]),
    ("v_add_nc_i32 v10, v0, v1 clamp", [2**31 - 1, 5], [2**31 - 1]),
    ("v_mul_u32_u24 v10, v0, v1", [0xFF000002, 0x800000], [0x1000000]),
    ("v_mad_i32_i24 v10, v0, v1, v2", [0xFFFFFF, 3, 1], [-2]),
    ("v_mul_hi_i32 v10, v0, v1", [-(2**31), 4], [-2]),
    ("v_mad_u64_u32 v[10:11], vcc_lo, v0, v1, v[2:3]", [ALL, 2, i64(3)], [i64(2**33 + 1), 0]),
    ("v_mad_i64_i32 v[10:11], null, v0, v1, -1", [-3, 2], [i64(-7)]),
    ("v_lshlrev_b32 v10, v0, v1", [33, 3], [6]),
    ("v_ashrrev_i32 v10, v0, v1", [1, -4], [-2]),
    ("v_lshrrev_b64 v[10:11], v0, v[1:2]", [60, i64(-1)], [i64(15)]),
    ("v_lshl_add_u32 v10, v0, v1, v2", [3, 2, 1], [13]),
    ("v_add_lshl_u32 v10, v0, v1, v2", [3, 2, 1], [10]),
    ("v_xad_u32 v10, v0, v1, v2", [3, 2, 1], [2]),
    ("v_bfe_i32 v10, v0, v1, v2", [0xF0, 4, 4], [-1]),
    ("v_bfe_u32 v10, v0, v1, v2", [ALL, 4, 32], [0]),
    ("v_bfi_b32 v10, v0, v1, v2", [0xF0, 0xAA, 0x155], [0x1A5]),
    ("v_alignbit_b32 v10, v0, v1, 8", [0x11223344, 0x55667788], [0x44556677]),
    ("v_perm_b32 v10, v0, v1, 0x0c0d0700", [0x11223344, 0x55667788], [0x00FF1188]),
    ("v_perm_b32 v10, v0, v1, 0x0b0a0908", [0x80000000, 0x00008000], [0xFF0000FF]),
    ("v_bcnt_u32_b32 v10, v0, v1", [0x8103, 10], [14]),
    ("v_clz_i32_u32 v10, v0", [0x10000], [15]),
    ("v_med3_i32 v10, v0, v1, v2", [9, -5, 2], [2]),
    ("v_maxmin_i32 v10, v0, v1, v2", [9, -5, 2], [2]),
    ("v_minmax_i32 v10, v0, v1, v2", [9, -5, -9], [-5]),
    ("v_cndmask_b32 v10, v0, v1, vcc_lo", [7, 8], [8]),
    ("v_cndmask_b32 v10, v0, -|v1|, vcc_lo", [7, 2.0], [-2.0]),
    ("v_cmp_lt_i64 vcc_lo, 0xffffff00, v[0:1]", [i64(-257)], [0x11112222, 0]),
    ("v_cmp_gt_u64 vcc_lo, 0xffffff00, v[0:1]", [i64(2**32)], [0x11112222, 0]),
    ("v_cmp_ne_u16 vcc_lo, v0.l, v1.h", [0x10005, 0x50001], [0x11112222, 0]),
    # A 16-bit result keeps the other half.
    ("v_add_nc_u16 v10.l, v0.l, v1.h", [0xFFFF, 0x20000], [0x11110001]),
    ("v_ashrrev_i16 v10.h, 17, v0.l", [0x8000], [0xC0002222]),
    ("v_mov_b16 v10.h, v0.h", [0xABCD0000], [0xABCD2222]),
    ("v_add_nc_u16 v10.l, s4, 1 op_sel:[1,0,0]", [0x50003], [0x11110006]),
    ("v_pk_sub_i16 v10, v0, v1", [0x50003, 0x10004], [0x4FFFF]),
    ("v_pk_add_u16 v10, v0, 1 op_sel_hi:[1,0]", [0x50003], [0x60004]),
    ("v_pk_add_u16 v10, v10, 0 op_sel:[1,0] op_sel_hi:[0,0]", [], [0x22221111]),
    ("v_pk_mul_f16 v10, v0, v1 neg_hi:[0,1]", [halves(2, 3), halves(4, 5)], [halves(8, -15)]),
    ("v_subrev_f32 v10, v0, v1", [1.0, 4.0], [3.0]),
    ("v_add_f32 v10, v0, v0", [SUBNORMAL], [2 * SUBNORMAL]),
    ("v_add_f32 v10, -|v0|, v1 clamp", [-3.0, 1.0], [0.0]),
    ("v_mul_f32 v10, v0, v0 clamp", [nan], [0.0]),
    ("v_fma_f32 v10, v0, v0, v1", [1 + 2**-12, -1 - 2**-11], [2**-24]),
    ("v_mov_b32 v10, v2; v_fmac_f32 v10, v0, v1", [2.0, 3.0, 1.0], [7.0]),
    ("v_fmamk_f32 v10, v0, 0x41200000, v1", [2.0, 3.0], [23.0]),
    ("v_fmaak_f32 v10, v0, v1, 0x41200000", [2.0, 3.0], [16.0]),
    ("v_add_f64 v[10:11], 0x40240000, v[0:1]", [f64(0.1)], [f64(10.1)]),
    ("v_max_f32 v10, v0, v1", [nan, -3.0], [-3.0]),
    ("v_max_f32 v10, v0, v1", [SIGNALING_NAN, -3.0], [SIGNALING_NAN | 1 << 22]),
    ("v_max_f32 v10, v0, v1", [-0.0, 0.0], [0.0]),
    ("v_min_f32 v10, v0, v1", [0.0, -0.0], [-0.0]),
    ("v_med3_f32 v10, v0, v1, v2", [nan, 5.0, 2.0], [2.0]),
    ("v_rndne_f32 v10, v0", [2.5], [2.0]),
    ("v_floor_f64 v[10:11], v[0:1]", [f64(-0.5)], [f64(-1)]),
    ("v_ldexp_f32 v10, v0, v1", [1.0, -149], [SUBNORMAL]),
    ("v_rcp_f32 v10, v0", [-0.0], [-inf]),
    ("v_rcp_f32 v10, v0", [2.0**127], [0.0]),
    ("v_sqrt_f32 v10, v0", [SUBNORMAL], [0.0]),
    ("v_cvt_i32_f32 v10, v0", [-1e20], [-(2**31)]),
    ("v_cvt_i32_f32 v10, v0", [nan], [0]),
    ("v_cvt_u32_f64 v10, v[0:1]", [f64(-3.5)], [0]),
    ("v_cvt_f32_u32 v10, v0", [ALL], [2.0**32]),
    ("v_cvt_f32_ubyte2 v10, v0", [0x01FF0203], [255.0]),
    ("v_cvt_f16_f32 v10.l, v0", [65520.0], [0x11117C00]),
    ("v_cvt_f32_f16 v10, v0.h", [0x10000], [2**-24]),
    ("v_pack_b32_f16 v10, v0.l, 1.0", [halves(3, 4)], [halves(3, 1)]),
    ("v_fma_mix_f32 v10, v0, -v0, v1 op_sel:[0,1,0] op_sel_hi:[1,1,0]", [halves(2, 3), 0.5], [-5.5]),
    ("v_fma_mixhi_f16 v10, v0, v0, 0", [2.0], [0x44002222]),
    ("v_cmp_lg_f32 vcc_lo, v0, v1", [nan, 1.0], [0x11112222, 0]),
    ("v_cmp_neq_f32 vcc_lo, v0, v1", [nan, 1.0], [0x11112222, 1]),
    ("v_cmp_nlt_f32 vcc_lo, v0, v1", [0.0, 1.0], [0x11112222, 0]),
    ("v_cmp_o_f32 vcc_lo, v0, v1", [nan, 1.0], [0x11112222, 0]),
    *[
        ("v_cmp_class_f32 vcc_lo, v0, v1", [value, ~(1 << bit)], [0x11112222, 0])
        for bit, value in enumerate([SIGNALING_NAN, nan, -inf, -1.0, 2**31 + SUBNORMAL, -0.0, 0.0, SUBNORMAL, 1.0, inf])
    ],
    ("v_div_scale_f32 v10, vcc_lo, v0, v0, v1", [2.0**-40, 2.0**60], [2.0**24, 1]),
    ("v_div_scale_f32 v10, vcc_lo, v1, v0, v1", [2.0**-40, 2.0**60], [2.0**60, 1]),
    ("v_div_scale_f32 v10, vcc_lo, v0, v0, v1", [1.0, 2.0**-110], [2.0**64, 0]),
    ("v_div_fixup_f32 v10, v0, v1, v2", [nan, -0.0, 3.0], [-inf]),
    ("v_div_fixup_f32 v10, v0, v1, v2", [1.5, -2.0, 3.0], [-1.5]),
    # Both halves of a dual instruction read before either writes.
    ("v_dual_mov_b32 v10, v1 :: v_dual_add_nc_u32 v11, 1, v10", [0, 9], [i64(0x11112223 << 32 | 9)]),
    ("v_dual_cndmask_b32 v10, v0, v1 :: v_dual_lshlrev_b32 v11, v1, v2", [0, 1, 4], [i64(8 << 32 | 1)]),
    ("global_load_i8 v10, v41, s[0:1] offset:1", [0x8000], [-128]),
    ("global_load_u16 v10, v41, s[0:1] offset:2", [0x80010000], [0x8001]),
    ("global_load_d16_i8 v10, v41, s[0:1]", [0x80], [0x1111FF80]),
    ("global_load_d16_hi_u8 v10, v41, s[0:1]", [0x80], [0x00802222]),
    ("global_store_d16_hi_b8 v41, v1, s[0:1]; global_load_b32 v10, v41, s[0:1]", [0x100, 0xABCD0000], [0x1CD]),
    ("v_add_nc_u32 v3, 8, v41; global_load_b32 v10, v3, s[0:1] offset:-4", [1, 2], [2]),
    ("global_atomic_cmpswap_b32 v10, v41, v[1:2], s[0:1] glc", [5, 6, 5], [5]),
    ("global_atomic_cmpswap_b32 v41, v[1:2], s[0:1]; global_load_b32 v10, v41, s[0:1]", [5, 6, 5], [6]),
    ("global_atomic_cmpswap_b32 v41, v[1:2], s[0:1]; global_load_b32 v10, v41, s[0:1]", [5, 6, 7], [5]),
    ("ds_store_2addr_b32 v0, v1, v2 offset0:3 offset1:2; ds_load_b64 v[10:11], v0 offset:8", [4, 0, 7], [i64(7)]),
    ("ds_store_b32 v0, v1 offset:512; ds_load_2addr_stride64_b32 v[10:11], v0 offset0:2 offset1:2", [4, 7], [7]),
    ("ds_store_b16 v0, v1; ds_load_u16_d16_hi v10, v0", [6, 0xABCD], [0xABCD2222]),
]
CASES = SCALAR + VECTOR


def words_of(values):
    """A Python number is 32 bits, and a NumPy scalar has its own size."""
    typed = [np.float32(x) if type(x) is float else np.uint32(x % 2**32) if type(x) is int else x for x in values]
    return np.frombuffer(b"".join(x.tobytes() for x in typed), np.uint32)


@pytest.fixture(scope="module")
def module():
    before = "".join(f"v_readfirstlane_b32 s{4 + k}, v{k};" for k in range(4))
    before += "s_mov_b32 s10, 0x11112222; v_mov_b32 v10, s10; s_mov_b32 vcc_lo, -1; s_cmp_eq_u32 0, 0;"
    after_scalar = "; v_mov_b32 v10, s10; v_mov_b32 v11, s11; s_cselect_b32 s10, 1, 0; v_mov_b32 v12, s10"
    after_vector = "; v_and_b32_e64 v12, vcc_lo, 1"
    bodies = [before + code + after_scalar for code, _, _ in SCALAR]
    return created("ModuleLoadData", assemble(bodies + [before + code + after_vector for code, _, _ in VECTOR]))


@pytest.mark.parametrize("number", range(len(CASES)), ids=[code.split()[0] for code, _, _ in CASES])
def test_opcode(module, number):
    _, inputs, (value, *flag) = CASES[number]
    registers = launch(module, number, np.repeat(words_of(inputs)[:, None], 32, axis=1))[:, 0]
    expected = words_of([value])
    assert [*registers[10 : 10 + len(expected)]] == [*expected]
    assert [registers[12]][: len(flag)] == flag
