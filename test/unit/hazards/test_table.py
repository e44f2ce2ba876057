"""Each rule, in the shortest code that breaks it. `WAIT` marks the place of what mends it."""

import pytest

from wavecheck.backends.amdgpu.assembler import assemble
from wavecheck.backends.amdgpu.assembler.code_object import load_image
from wavecheck.backends.amdgpu.hazards.check import find_hazard
from wavecheck.backends.amdgpu.processors import find_processor

WAVE64 = "gfx1100,+wavefrontsize64"
MFMA_4 = "v_mfma_f32_4x4x1f32 a[0:3], v0, v1, a[0:3]"
MFMA_16 = "v_mfma_f32_16x16x16f16 a[0:3], v[0:1], v[2:3], a[0:3]"
MFMA_32 = "v_mfma_f32_32x32x2f32 a[0:15], v0, v1, a[0:15]"
DGEMM = "v_mfma_f64_4x4x4f64 v[4:5], v[0:1], v[2:3], v[4:5]"
LONG_IMAGE = "image_sample_d v0, [v4, v6, v8, v10, v12, v14], s[0:7], s[8:11] dmask:1 dim:SQ_RSRC_IMG_2D"
READ_MASK = "v_cndmask_b32 v0, v1, v2, s[4:5]"


def hazard_in(target, code, **options):
    processor = find_processor(*target.split(","))
    text = "\n".join(line.strip() for line in code.split(";")) + "\ns_endpgm\n"
    image = load_image(assemble(text, "code.s", processor, "amdgcn-amd-amdhsa"), 1 << 32)
    return find_hazard(processor, image, image.segments[0].address, **options)


WAIT_STATES = [
    ("gfx803", "v_readfirstlane_b32 s4, v0; WAIT; buffer_load_dword v1, off, s[0:3], s4", 5),
    ("gfx900", "v_readfirstlane_b32 s4, v0; WAIT; v_readlane_b32 s5, v1, s4", 4),
    ("gfx900", "v_cmp_eq_u32 vcc, v0, v1; WAIT; v_div_fmas_f32 v0, v1, v2, v3", 4),
    ("gfx900", "v_mov_b32 v0, 1; WAIT; v_mov_b32 v1, v0 row_shr:1", 2),
    ("gfx900", "v_mov_b32 v1, 1; WAIT; v_mov_b32 v1, v0 row_shr:1", 2),
    ("gfx900", "v_cmpx_eq_u32 vcc, v0, v1; WAIT; v_mov_b32 v1, v0 row_shr:1", 5),
    ("gfx900", "global_store_dwordx3 v[4:5], v[0:2], off; WAIT; v_mov_b32 v2, 0", 1),
    ("gfx942", "global_store_dwordx3 v[4:5], v[0:2], off; WAIT; v_mov_b32 v2, 0", 2),
    ("gfx900", "s_setreg_b32 hwreg(HW_REG_MODE), s0; WAIT; s_getreg_b32 s1, hwreg(HW_REG_MODE)", 2),
    ("gfx900", "s_setreg_b32 hwreg(HW_REG_MODE), s0; WAIT; s_setreg_b32 hwreg(HW_REG_MODE), s1", 2),
    ("gfx900", "s_setreg_b32 hwreg(HW_REG_TRAPSTS), s0; WAIT; s_rfe_b64 s[2:3]", 1),
    ("gfx803", "s_mov_b32 m0, 0; WAIT; s_sendmsg sendmsg(MSG_INTERRUPT)", 1),
    ("gfx803", "s_mov_b32 m0, 0; WAIT; ds_add_u32 v0, v1 gds", 1),
    ("gfx900", "s_mov_b32 m0, 0; WAIT; s_movrels_b32 s0, s1", 1),
    ("gfx900", "s_mov_b32 m0, 0; WAIT; buffer_load_dword off, s[0:3], 0 lds", 1),
    ("gfx900", "s_mov_b32 m0, 0; WAIT; v_mov_b32 v0, lds_direct", 1),
    ("gfx900", "global_load_dword v0, v[2:3], off; WAIT; global_load_dword v2, v[4:5], off", 1),
    ("gfx900", "global_load_dword v0, v[2:3], off; WAIT; global_store_dword v[2:3], v1, off", 1),
    ("gfx1010", "s_load_dword s2, s[0:1], 0; WAIT; s_load_dword s0, s[0:1], 4", 1),
    ("gfx942", "v_rcp_f32 v0, v1; WAIT; v_add_f32 v2, v0, v0", 1),
    ("gfx942", "v_add_f16 v0, v1, v2 dst_sel:WORD_1; WAIT; v_mov_b32 v3, v0", 1),
    ("gfx942", "v_cmp_eq_u32 vcc, v0, v1; WAIT; v_cndmask_b32 v0, v1, v2, vcc", 2),
    ("gfx942", "v_mov_b32 v0, 1; WAIT; v_readfirstlane_b32 s0, v0", 1),
    ("gfx942", "v_cmpx_eq_u32 vcc, v0, v1; WAIT; v_readfirstlane_b32 s0, v2", 4),
    ("gfx1030", "global_atomic_fmin v[0:1], v2, off; WAIT; s_denorm_mode 0", 3),
    ("gfx908", f"{MFMA_32}; WAIT; v_accvgpr_read_b32 v0, a0", 18),
    ("gfx908", f"{MFMA_32}; WAIT; v_accvgpr_write_b32 a0, v2", 15),
    ("gfx908", f"v_accvgpr_write_b32 a0, v2; WAIT; {MFMA_4}", 1),
    ("gfx908", "v_mov_b32 v2, 0; WAIT; v_accvgpr_write_b32 a0, v2", 2),
    ("gfx908", "v_accvgpr_read_b32 v2, a0; WAIT; global_store_dword v[0:1], v2, off", 2),
    ("gfx90a", f"{MFMA_16}; WAIT; v_accvgpr_read_b32 v0, a0", 11),
    ("gfx942", f"{MFMA_16}; WAIT; v_accvgpr_read_b32 v0, a0", 7),
    ("gfx942", f"{MFMA_32}; WAIT; global_store_dword v[0:1], a15, off", 18),
    ("gfx90a", f"{MFMA_32}; WAIT; {MFMA_4}", 16),
    ("gfx942", f"{MFMA_4}; WAIT; {MFMA_4}", 2),
    ("gfx90a", f"{MFMA_4}; WAIT; v_mfma_f32_4x4x1f32 a[4:7], a0, v1, 0", 5),
    ("gfx90a", "v_mfma_f32_16x16x4f32 a[4:7], v0, v1, a[0:3]; WAIT; v_accvgpr_write_b32 a0, 0", 7),
    ("gfx90a", f"v_mov_b32 v0, 0; WAIT; {MFMA_4}", 2),
    ("gfx90a", f"{DGEMM}; WAIT; global_store_dword v[0:1], v4, off", 9),
    ("gfx90a", f"{DGEMM}; WAIT; v_fma_f64 v[8:9], v[8:9], v[8:9], v[8:9]", 2),
    ("gfx90a", f"v_mov_b32 v8, 0; {DGEMM}; WAIT; global_store_dword v[0:1], v8, off", 1),
    ("gfx90a", "v_dot4_i32_i8 v0, v1, v2, v3; WAIT; v_mov_b32 v1, v0", 3),
    ("gfx900", "v_cmp_eq_u32 vcc, v0, v1; WAIT; v_mov_b32 v0, vccz", 5),
    ("gfx600", "v_readfirstlane_b32 s0, v0; WAIT; s_load_dword s2, s[0:1], 0", 4),
    ("gfx600", "s_mov_b32 s3, 0; WAIT; s_buffer_load_dword s4, s[0:3], 0", 4),
    ("gfx700", "s_setreg_b32 hwreg(HW_REG_MODE), s0; WAIT; s_setreg_b32 hwreg(HW_REG_MODE), s1", 1),
    ("gfx950", f"{MFMA_16}; WAIT; v_accvgpr_read_b32 v0, a0", 8),
    ("gfx950", "v_mov_b32 v0, 1; WAIT; v_permlane16_swap_b32 v0, v1", 2),
    ("gfx950", "v_cmpx_eq_u32 vcc, v0, v1; WAIT; v_permlane32_swap_b32 v2, v3", 4),
    ("gfx1010", f"{LONG_IMAGE}; WAIT; buffer_load_dword v1, off, s[0:3], 0 offset:4", 1),
    # Paths
    ("gfx900", "v_mov_b32 v0, 1; s_cbranch_scc1 far; s_nop 7; far:; WAIT; v_mov_b32 v1, v0 row_shr:1", 1),
    ("gfx900", "top:; WAIT; v_readlane_b32 s5, v1, s4; v_readfirstlane_b32 s4, v0; s_cbranch_scc1 top", 3),
    ("gfx900", "v_readfirstlane_b32 s4, v0; s_call_b64 s[30:31], f; s_endpgm; f:; WAIT; v_readlane_b32 s5, v1, s4", 3),
    (
        "gfx900",
        "s_getpc_b64 s[0:1]; s_add_u32 s0, s0, f@rel32@lo+4; s_addc_u32 s1, s1, f@rel32@hi+12;"
        "s_swappc_b64 s[30:31], s[0:1]; WAIT; v_readlane_b32 s5, v1, s4; s_endpgm;"
        "f:; v_readfirstlane_b32 s4, v0; s_setpc_b64 s[30:31]",
        3,
    ),
]

WAITS = [
    ("gfx1200", "v_mov_b32 v0, s1; s_mov_b32 s0, 0; WAIT; s_mov_b32 s2, s0", "s_wait_alu 0xfffe"),
    ("gfx1200", "v_mov_b32 v0, s1; v_readfirstlane_b32 s0, v1; WAIT; v_mov_b32 v0, s0", "s_wait_alu 0xf1ff"),
    ("gfx1200", "v_add_co_ci_u32 v0, vcc_lo, v1, v2, vcc_lo; WAIT; v_mov_b32 v0, vcc_lo", "s_wait_alu 0xfffd"),
    ("gfx1100", "v_mov_b32 v1, v0; WAIT; lds_param_load v0, attr0.x wait_vdst:1", "v_nop"),
    ("gfx1100", "global_store_b32 v[2:3], v0, off; WAIT; lds_direct_load v0", "s_waitcnt_depctr 0xffe3"),
    ("gfx1010", "v_cmpx_eq_u32 v0, v1; v_nop; WAIT; v_permlane16_b32 v2, v3, s0, s1", "v_mov_b32 v3, v3"),
    ("gfx1010", "global_load_dword v0, v1, s[0:1]; WAIT; s_mov_b32 s0, 0", "s_waitcnt_depctr 0xffe3"),
    ("gfx1010", "s_load_dword s2, s[0:1], 0; WAIT; v_readfirstlane_b32 s0, v0", "s_mov_b32 null, 0"),
    ("gfx1010", "s_mov_b32 s0, exec_lo; WAIT; v_cmpx_eq_u32 v0, v1", "s_waitcnt_depctr 0xfffe"),
    (
        "gfx1010",
        "ds_read_b32 v0, v1; s_branch on; on:; WAIT; global_load_dword v2, v[4:5], off",
        "s_waitcnt_vscnt null, 0",
    ),
    ("gfx1100", f"v_rcp_f32 v0, v1; {'v_nop;' * 5} WAIT; v_mov_b32 v2, v0", "v_nop"),
    ("gfx1100", "v_rcp_f32 v0, v1; v_rcp_f32 v3, v1; WAIT; v_mov_b32 v2, v0", "v_rcp_f32 v4, v1"),
    ("gfx1100", "v_rcp_f16 v0.h, v1.l; WAIT; v_mov_b16 v2.l, v0.h", "s_waitcnt_depctr 0xfff"),
    (
        WAVE64,
        "v_mov_b32 v0, 0; s_mov_b64 exec, -1; v_mov_b32 v1, 0; WAIT; v_add_f32 v2, v0, v1",
        "s_waitcnt_depctr 0xfff",
    ),
    (WAVE64, f"{READ_MASK}; s_mov_b32 s4, 0; WAIT; s_mov_b32 s6, s4", "s_waitcnt_depctr 0xfffe"),
    (WAVE64, f"{READ_MASK}; v_cmp_eq_u32 s[4:5], v0, v1; WAIT; {READ_MASK}", "s_waitcnt_depctr 0xf1ff"),
    (
        "gfx1100",
        "v_wmma_f32_16x16x16_f16 v[0:7], v[8:15], v[16:23], v[0:7]; WAIT;"
        "v_wmma_f32_16x16x16_f16 v[24:31], v[0:7], v[16:23], v[24:31]",
        "v_nop",
    ),
]

HARMLESS = [
    (WAVE64, "v_mov_b32 v0, 0; s_mov_b64 exec, -1; v_mov_b32 v0, 0; v_add_f32 v2, v0, v1"),
    (WAVE64, "v_mov_b32 v0, 0; s_mov_b64 exec, -1; v_mov_b32 v1, 0; v_cvt_f32_f64 v2, v[0:1]"),
    ("gfx600", "buffer_store_dwordx4 v[0:3], off, s[0:3], 0; v_mov_b32 v2, 0"),
    ("gfx1200", "v_mov_b32 v0, s2; s_mov_b32 s0, 0; s_mov_b32 s2, s0"),
    ("gfx1200", "v_writelane_b32 v0, s30, 0; s_call_b64 s[30:31], f; s_endpgm; f:; v_writelane_b32 v1, s30, 0"),
    ("gfx1200", "global_store_b32 v[2:3], v0, off; ds_direct_load v0 wait_vm_vsrc:0"),
    ("gfx1030", "v_readfirstlane_b32 s4, v0; buffer_load_dword v1, off, s[0:3], s4"),
    ("gfx900", "v_readfirstlane_b32 s5, v0; buffer_load_dword v1, off, s[0:3], s4"),
    ("gfx900", "buffer_store_dwordx4 v[0:3], off, s[0:3], s4; v_mov_b32 v2, 0"),
    ("gfx900", "s_setreg_b32 hwreg(HW_REG_MODE), s0; s_getreg_b32 s1, hwreg(HW_REG_STATUS)"),
    ("gfx900", "v_mov_b32 v0, 1; s_branch on; v_mov_b32 v1, v0 row_shr:1; on:"),
    ("gfx900:xnack-", "global_load_dword v0, v[2:3], off; global_load_dword v2, v[4:5], off"),
    ("gfx90a", f"{MFMA_32}; {MFMA_32}"),
    ("gfx90a", "v_dot4_i32_i8 v0, v1, v2, v3; v_dot4_i32_i8 v0, v1, v2, v0"),
    ("gfx1100", "v_rcp_f16 v0.l, v0.l; v_rcp_f16 v0.h, v0.h"),
    ("gfx1100", "v_cndmask_b32 v0, v1, v2, s4; s_mov_b32 s4, 0; s_mov_b32 s6, s4"),
    ("gfx1100", "v_mad_u64_u32 v[2:3], null, v0, v0, v[1:2]"),
    (WAVE64, "v_mov_b32 v0, 0; s_mov_b64 exec, -1; v_mov_b32 v1, 0; v_add_f32 v2, v0, v0"),
]


@pytest.mark.parametrize(("target", "code", "count"), WAIT_STATES)
def test_exactly_so_many_wait_states_are_needed(target, code, count):
    assert hazard_in(target, code.replace("WAIT", "s_nop 0;" * (count - 1))).kind == "missing wait states"
    assert hazard_in(target, code.replace("WAIT", "s_nop 3;" * (count // 4) + "s_nop 0;" * (count % 4))) is None


@pytest.mark.parametrize(("target", "code", "wait"), WAITS)
def test_no_number_of_wait_states_stands_for_a_wait(target, code, wait):
    assert hazard_in(target, code.replace("WAIT", "s_nop 7;" * 4)).kind == "missing wait"
    assert hazard_in(target, code.replace("WAIT", wait)) is None


@pytest.mark.parametrize(("target", "code"), HARMLESS)
def test_a_near_miss_is_no_hazard(target, code):
    assert hazard_in(target, code) is None


@pytest.mark.parametrize(
    ("target", "code"),
    [
        ("gfx1100", "v_mad_u64_u32 v[0:1], null, v0, v1, v[2:3]"),
        ("gfx900", "v_mqsad_pk_u16_u8 v[0:1], v[2:3], v1, v[4:5]"),
        ("gfx1030", "s_load_dword s0, s[0:1], -12"),
    ],
)
def test_an_instruction_can_be_wrong_by_itself(target, code):
    assert hazard_in(target, code).kind == "illegal instruction"


def test_a_branch_to_the_end_of_a_shader_leads_nowhere():
    code = "v_mov_b32 v0, 1; s_branch next; next:; v_mov_b32 v1, v0 row_shr:1"
    assert hazard_in("gfx900", code)
    assert hazard_in("gfx900", code, end=(1 << 32) + 8) is None


@pytest.mark.parametrize(
    "code",
    [
        "s_load_dword s0, s[0:1], -12",
        "v_mov_b32 v1, 1; v_mov_b32 v1, v0 row_shr:1",
        "s_load_dword s2, s[0:1], 0; s_load_dword s0, s[0:1], 4",
    ],
)
def test_some_rules_bind_only_compilers(code):
    assert hazard_in("gfx900", code)
    assert hazard_in("gfx900", code, is_compiled=False) is None


def test_loading_scales_is_no_matrix_product():
    assert hazard_in("gfx950", "v_mov_b32 v0, 1; v_mfma_ld_scale_b32 v0, v1") is None
