// RUN: wavecheck run %s -mcpu=gfx900 --block 64 --dump | FileCheck %s

v_mov_b32 v0, 7
s_mov_b64 exec, 6
v_mov_b32 v0, 1
v_add_u32 v0, v0, v0
// These ignore EXEC, and so see what the lanes that are off still hold.
v_readlane_b32 s0, v0, 0
v_writelane_b32 v0, 5, 3
v_readfirstlane_b32 s1, v0
v_cmp_ne_u32 s[2:3], 0, v0
v_mov_b32 v1, 0
ds_bpermute_b32 v1, v1, v0
s_waitcnt lgkmcnt(0)
s_endpgm
// CHECK:      s0 = 0x7
// CHECK-NEXT: s1 = 0x2
// CHECK-NEXT: s2 = 0x6
// CHECK-NEXT: s3 = 0x0
// CHECK:      v0 = [0x7 0x2*2 0x5 0x7*60]
// CHECK-NEXT: v1 = [? 0x0*2 ?*61]
