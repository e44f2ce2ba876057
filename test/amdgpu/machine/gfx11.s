// RUN: wavecheck run %s -mcpu=gfx1100 --block 32 --trace | FileCheck %s

v_dual_mov_b32 v0, 1 :: v_dual_mov_b32 v1, 2
// Both halves read before either writes.
v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v0
// CHECK: ; v0 = 0x1, v1 = 0x2
// CHECK-NEXT: ; v0 = 0x2, v1 = 0x1
v_add_nc_u16 v0.h, v0.l, v1.l
// CHECK-NEXT: ; v0 = 0x30002
v_mov_b16 v1.h, v0.h
// CHECK-NEXT: ; v1 = 0x30001
v_cmpx_lt_u32 v0, v1
// CHECK-NEXT: ; exec_lo = 0x0
s_endpgm
