// RUN: wavecheck run %s -mcpu=gfx942 --block 64 --trace | FileCheck %s

v_mov_b32 v0, 1.0
v_mov_b32 v1, 2.0
v_pk_fma_f32 v[2:3], v[0:1], v[0:1], v[0:1] op_sel:[1,0,0] neg_hi:[0,0,1]
// CHECK: v2 = 0x40400000, v3 = 0x40000000
v_accvgpr_write_b32 a0, v2
// CHECK-NEXT: a0 = 0x40400000
v_mov_b32 v4, 0
v_cvt_pk_fp8_f32 v4, v0, v1 op_sel:[0,0,1]
// CHECK: v4 = 0x48400000
s_nop 0
v_cvt_f32_fp8 v5, v4 src0_sel:BYTE_3
// CHECK: v5 = 0x40000000
v_mov_b32 v6, 0x01ff0203
v_dot4_i32_i8 v7, v6, v6, 1
// CHECK: v7 = 0x10
s_endpgm
