// On gfx6 an LDS address is out of range if it is negative before the offset is added.
// UNSUPPORTED: filecheck-pypi
// RUN: not wavecheck run %s -mcpu=gfx600 --block 64 2>&1 | FileCheck %s
// RUN: wavecheck run %s -mcpu=gfx700 --block 64

s_mov_b32 m0, -1
v_mov_b32 v0, -4
// CHECK: gfx6.s:[[@LINE+1]]:1: error: {{.*}}a negative LDS address
ds_write_b32 v0, v0 offset:8
s_endpgm
