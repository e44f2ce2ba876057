// A DS atomic that returns nothing leaves alone the register in its destination field.
// RUN: wavecheck run %s -mcpu=gfx1100 --block 1 --dump | FileCheck %s

v_mov_b32 v0, 0
v_mov_b32 v1, 5
v_mov_b32 v2, 7
ds_store_b32 v0, v1
.long 0xd8000000, 0x02000100 // ds_add_u32 v0, v1, with v2 in that field
ds_load_b32 v3, v0
s_waitcnt lgkmcnt(0)
s_endpgm
// CHECK: v2 = {{\[?}}0x7
// CHECK: v3 = {{\[?}}0xa
