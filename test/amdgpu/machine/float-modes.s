// RUN: wavecheck run %s -mcpu=gfx1030 --block 32 --trace | FileCheck %s

v_mov_b32 v0, 0x33000000
v_add_f32 v1, 1.0, v0
// CHECK: v1 = 0x3f800000
s_round_mode 1
v_add_f32 v2, 1.0, v0
// CHECK: v2 = 0x3f800001
s_round_mode 0

v_mov_b32 v0, 0x800000
v_mul_f32 v3, 0.5, v0
// CHECK: v3 = 0x400000
s_denorm_mode 12
v_mul_f32 v4, -0.5, v0
// CHECK: v4 = 0x80000000

// The output modifier counts only with denormals flushed and IEEE mode off.
v_add_f32 v5, 1.0, 1.0 mul:2
// CHECK: v5 = 0x40000000
s_setreg_imm32_b32 hwreg(HW_REG_MODE, 9, 1), 0
v_add_f32 v6, 1.0, 1.0 mul:2
// CHECK: v6 = 0x40800000
v_add_f32 v7, -1, 1.0 clamp
// CHECK: v7 = 0x0
s_endpgm
