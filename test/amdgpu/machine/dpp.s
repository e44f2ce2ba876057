// RUN: wavecheck run %s -mcpu=gfx900 --block 64 --dump | FileCheck %s

v_mbcnt_lo_u32_b32 v0, -1, 0
v_mbcnt_hi_u32_b32 v0, -1, v0

// An inclusive scan of ones.
v_mov_b32 v1, 1
s_nop 1
v_add_u32 v1, v1, v1 row_shr:1 bound_ctrl:0
s_nop 1
v_add_u32 v1, v1, v1 row_shr:2 bound_ctrl:0
s_nop 1
v_add_u32 v1, v1, v1 row_shr:4 bound_ctrl:0
s_nop 1
v_add_u32 v1, v1, v1 row_shr:8 bound_ctrl:0
s_nop 1
v_add_u32 v1, v1, v1 row_bcast:15 row_mask:0xa
s_nop 1
v_add_u32 v1, v1, v1 row_bcast:31 row_mask:0xc
// CHECK: v1 = 0x1 + 1*lane

// A source lane that is off suppresses the write, or reads as zero with bound_ctrl.
v_mov_b32 v2, 9
v_mov_b32 v3, 9
s_mov_b64 exec, 14
v_mov_b32 v2, v1 quad_perm:[1,0,3,2]
v_mov_b32 v3, v1 quad_perm:[1,0,3,2] bound_ctrl:0
// CHECK-NEXT: v2 = [0x9*2 0x4 0x3 0x9*60]
// CHECK-NEXT: v3 = [0x9 0x0 0x4 0x3 0x9*60]
s_endpgm
