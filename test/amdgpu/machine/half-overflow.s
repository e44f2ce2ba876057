// With FP16_OVFL set in MODE, a half that overflows is the largest one. True infinities stay.
// RUN: wavecheck run %s -mcpu=gfx950 --block 64 --trace | FileCheck %s

v_mov_b32 v0, 0x7c00f800 // infinity, and -32768
s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1
s_nop 2
v_pk_add_f16 v1, v0, v0
// CHECK: v1 = 0x7c00fbff
v_rcp_f16 v2, 0
// CHECK-NEXT: v2 = 0x7c00
v_mov_b32 v3, 0x7f000000
v_cvt_pk_f16_f32 v4, v3, 1.0
// CHECK: v4 = 0x3c007bff
v_cvt_pk_fp8_f32 v0, v3, -v3
// CHECK-NEXT: v0 = 0x7c00fe7e
s_endpgm
