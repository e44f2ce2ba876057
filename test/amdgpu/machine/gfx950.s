// RUN: wavecheck run %s -mcpu=gfx950 --block 64 --trace | FileCheck %s

// To narrow divides by the scale's power of two, and leaves the rest of the register.
v_mov_b32 v1, 0x11223344
v_mov_b32 v2, 0x40c00000 // 6.0, which scales by 4
v_cvt_scalef32_pk_fp8_f32 v1, 4.0, -1.0, v2 op_sel:[0,0,0,1]
s_nop 0
// CHECK: v1 = 0xa8383344
v_cvt_scalef32_pk_fp4_f32 v1, v2, -2.0, 1.0 op_sel:[0,0,1,0]
s_nop 0
// CHECK: v1 = 0xa838c744
v_cvt_scalef32_sr_bf8_f32 v1, v2, -1, 2.0
s_nop 0
// CHECK: v1 = 0xa838c742

// To widen multiplies.
v_cvt_scalef32_pk_f32_fp8 v[4:5], v1, 2.0 op_sel:[1,0,0]
// CHECK: v4 = 0x40000000, v5 = 0xbf000000
v_cvt_scalef32_pk_bf16_fp4 v6, v1, 0.5 op_sel:[1,0,0]
// CHECK: v6 = 0xbf804040
v_cvt_scalef32_f16_bf8 v6, v1, 1.0 op_sel:[0,0,1]
s_nop 0
// CHECK: v6 = 0x42004040

// Codes of six bits lie across registers. Two sources take turns.
.irp n, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
v_mov_b32 v\n, 1.0
v_mov_b32 v[\n+16], -4.0
.endr
v_cvt_scalef32_2xpk16_fp6_f32 v[8:13], v[16:31], v[32:47], 1.0
// CHECK: v8 = 0x8e08e08, v9 = 0x8e08e08e, v10 = 0xe08e08e0, v11 = 0x8e08e08
v_cvt_scalef32_pk32_f16_fp6 v[16:31], v[8:13], 1.0
// CHECK: v16 = 0xc4003c00, {{.*}}v31 = 0xc4003c00

// The second half of the first register changes places with the first half of the second.
v_mbcnt_lo_u32_b32 v0, -1, 0
v_mbcnt_hi_u32_b32 v0, -1, v0
v_mov_b32 v1, v0
v_or_b32 v2, 0x100, v0
s_nop 1
v_permlane32_swap_b32 v1, v2
s_nop 1
v_readlane_b32 s0, v1, 33
// CHECK: s0 = 0x101
v_readlane_b32 s1, v2, 2
// CHECK-NEXT: s1 = 0x22
v_permlane16_swap_b32 v1, v2
s_nop 1
v_readlane_b32 s2, v1, 19
// CHECK: s2 = 0x23

// Each 16 lanes read a matrix of 4 rows, whose items here are their own numbers, and each gets a column.
v_mul_u32_u24 v2, 0x40004, v0
v_add_u32 v3, 0x30002, v2
v_add_u32 v2, 0x10000, v2
v_lshlrev_b32 v1, 3, v0
ds_write_b64 v1, v[2:3]
ds_read_b64_tr_b16 v[4:5], v1
s_waitcnt lgkmcnt(0)
v_readlane_b32 s3, v4, 21
// CHECK: s3 = 0x550045
v_readlane_b32 s4, v5, 21
// CHECK-NEXT: s4 = 0x750065
s_endpgm
