// The unfused mix instructions flush a subnormal half, though MODE keeps them. The fused ones do not.
// RUN: wavecheck run %s -mcpu=gfx900 --block 64 --dump | FileCheck %s -DLOW=0000
// RUN: sed s/v_mad_/v_fma_/ %s > %t.s
// RUN: wavecheck run %t.s -mcpu=gfx906 --block 64 --dump | FileCheck %s -DLOW=0010

v_mov_b32 v0, 0xabcd1234
v_mov_b32 v1, 0x35800000 // 2**-20
v_mad_mixlo_f16 v0, v1, 1.0, 0
s_endpgm
// CHECK: v0 = 0xabcd[[LOW]]
