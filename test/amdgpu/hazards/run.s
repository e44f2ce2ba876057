// `run` refuses to give the answer that the hardware might not give.
// UNSUPPORTED: filecheck-pypi
// RUN: not wavecheck run %s -mcpu=gfx900 --block 64 --dump 2>&1 | FileCheck %s
// RUN: wavecheck run %s -mcpu=gfx1030 --block 32

// CHECK: run.s:[[@LINE+4]]:1: error: missing wait states: VALU writes a VGPR that a DPP instruction reads
// CHECK-NEXT: run.s:[[@LINE+2]]: v_mov_b32_e32 v0, 1 writes v0
// CHECK-NEXT: run.s:[[@LINE+2]]: v_mov_b32_dpp v1, v0 {{.*}} reads it after 0 wait states, and needs 2
v_mov_b32 v0, 1
v_mov_b32 v1, v0 row_shr:1
s_endpgm
