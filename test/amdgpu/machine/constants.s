// RUN: wavecheck run %s -mcpu=gfx900 --block 64 --trace | FileCheck %s

// An inline float takes the operand's width.
v_add_f16 v0, 1.0, 0
// CHECK: v0 = 0x3c00
v_add_f64 v[2:3], 1.0, 0
// CHECK-NEXT: v2 = 0x0, v3 = 0x3ff00000
// A literal is the high word of a double, and the low word of an integer.
v_trunc_f64 v[4:5], 0x40590000
// CHECK-NEXT: v4 = 0x0, v5 = 0x40590000
s_mov_b64 s[0:1], 0x80000000
// CHECK-NEXT: s0 = 0x80000000, s1 = 0x0
// A packed operand is not splat, unless op_sel_hi says so.
v_pk_add_f16 v6, 1.0, 0
// CHECK-NEXT: v6 = 0x3c00
v_pk_add_f16 v7, 1.0, 0 op_sel_hi:[0,1]
// CHECK-NEXT: v7 = 0x3c003c00
s_endpgm
