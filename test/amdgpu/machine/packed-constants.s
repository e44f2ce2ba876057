// Before gfx11, an inline constant is the low half of a packed source. From then on it is both halves, for the
// instructions that have no op_sel_hi to say so.
// RUN: wavecheck run %s -mcpu=gfx1030 --block 32 --dump | FileCheck %s -DPACKED=0x4000 -DDOT=0x40000000
// RUN: wavecheck run %s -mcpu=gfx1100 --block 32 --dump | FileCheck %s -DPACKED=0x40004000 -DDOT=0x40800000

v_mov_b32 v0, 0
v_mov_b32 v1, 0
v_mov_b32 v2, 0x3c003c00
.long 0x780004f4 // v_pk_fmac_f16 v0, 2.0, v2, for which llvm-mc would write a literal on gfx11
v_dot2c_f32_f16 v1, 2.0, v2
v_dot2_f32_f16 v4, 2.0, v2, 0
s_endpgm
// CHECK: v0 = [[PACKED]]{{$}}
// CHECK: v1 = [[DOT]]{{$}}
// CHECK: v4 = 0x40000000{{$}}
