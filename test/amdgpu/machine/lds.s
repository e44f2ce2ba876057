// RUN: wavecheck run %s -mcpu=gfx900 --block 4 --shared-bytes 1024 --dump | FileCheck %s

v_mbcnt_lo_u32_b32 v0, -1, 0
v_mov_b32 v1, 0
v_mov_b32 v2, 10
// The offsets count elements, or 64 of them.
ds_write2st64_b32 v1, v2, v1 offset0:1 offset1:2
// The lanes take turns, and each gets what the one before it left.
ds_add_rtn_u32 v3, v1, v0 offset:256
ds_cmpst_rtn_b32 v4, v1, v1, v2 offset:512
s_mov_b32 m0, 512
ds_append v5
s_waitcnt lgkmcnt(0)
s_endpgm
// CHECK:      v3 = [0xa*2 0xb 0xd ?*60]
// CHECK-NEXT: v4 = [0x0 0xa*3 ?*60]
// CHECK-NEXT: v5 = [0xa*4 ?*60]
// CHECK:      lds[0x100:0x103] = 0x10
// CHECK-NEXT: lds[0x200:0x203] = 0xe
