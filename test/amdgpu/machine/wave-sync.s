// Three work-groups count themselves in GDS, and meet at a barrier before any reads the count.
// RUN: wavecheck run %s -mcpu=gfx900 --grid 3 --reg s0=2 --dump | FileCheck %s
// RUN: not wavecheck run %s -mcpu=gfx900 --grid 3 --reg s0=3 2>&1 | FileCheck %s --check-prefix=STUCK

s_mov_b32 m0, 4
v_mov_b32 v0, 0
v_mov_b32 v1, s0
ds_write_b32 v0, v0 gds
ds_gws_init v1 gds
ds_append v2 gds
ds_gws_barrier v1 gds
// STUCK: wave-sync.s:11:1: error: deadlock: no wave that is running can release this one
ds_read_b32 v3, v0 gds
s_waitcnt lgkmcnt(0)
s_endpgm
// CHECK-COUNT-3: v3 = [0x3 ?*63]
