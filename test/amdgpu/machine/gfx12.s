// RUN: wavecheck run %s -mcpu=gfx1200 --block 32 --trace | FileCheck %s

// There is no IEEE mode: a signalling NaN loses like any other. It still comes out quiet.
v_max_num_f32 v1, 0x7f800001, 1.0
// CHECK: v1 = 0x3f800000
v_max_num_f32 v1, 0x7f800001, 0x7f800001
// CHECK-NEXT: v1 = 0x7fc00001

// A byte of fp8 is chosen by byte_sel.
v_mov_b32 v2, 0x38c04400
v_cvt_f32_fp8_e64 v3, v2 byte_sel:2
// CHECK: v3 = 0xc0000000
v_cvt_sr_fp8_f32 v2, 4.0, 0 byte_sel:3
// CHECK-NEXT: v2 = 0x48c04400

// Each lane names its own source.
v_mbcnt_lo_u32_b32 v0, -1, 0
v_xor_b32 v1, 3, v0
v_permlanex16_var_b32 v2, v0, v1
v_readlane_b32 s0, v2, 5
// CHECK: s0 = 0x16

// A request for VGPRs is granted.
s_cmp_eq_u32 0, 1
s_alloc_vgpr 64
s_cselect_b32 s4, 7, 8
// CHECK: s4 = 0x7

// The scalar transcendentals take no notice of EXEC.
s_mov_b32 exec_lo, 0
v_s_rcp_f32 s1, -4.0
// CHECK: s1 = 0xbe800000
s_endpgm
