// What may finish out of order depends on the processor.
// DEFINE: %{run} = wavecheck run %s --block 4 --arg 'i32[64]' --kernel
// RUN: not %{run} flat -mcpu=gfx900 2>&1 | FileCheck %s --check-prefix=FLAT
// RUN: %{run} flat -mcpu=gfx1030
// RUN: not %{run} into_lds -mcpu=gfx900 2>&1 | FileCheck %s --check-prefix=INTO-LDS
.include "Inputs/kernel.inc"

// The second load goes to global memory, so before gfx10 its count in lgkmcnt may fall before the first is done.
kernel flat, lds=16
  s_load_dwordx2 s[8:9], s[4:5], 0
  s_mov_b64 s[10:11], src_shared_base
  s_waitcnt lgkmcnt(0)
  v_mov_b32 v0, 0
  v_mov_b32 v1, s11
  v_mov_b32 v2, s8
  v_mov_b32 v3, s9
  flat_load_dword v4, v[0:1]
  flat_load_dword v5, v[2:3]
  s_waitcnt vmcnt(1) lgkmcnt(1)
  v_mov_b32 v6, v4
// FLAT: missing wait: v4 is read before the s_waitcnt lgkmcnt(0)
  s_endpgm

kernel into_lds, lds=512
  s_load_dwordx2 s[8:9], s[4:5], 0
  v_lshlrev_b32 v0, 2, v0
  s_mov_b32 m0, 0
  s_waitcnt lgkmcnt(0)
  global_load_dword v0, s[8:9] lds
  ds_read_b32 v1, v0 offset:256
  ds_read_b32 v2, v0
// INTO-LDS: counters.s:[[# @LINE - 1]]:3: error: missing wait: LDS is accessed before the s_waitcnt vmcnt(0)
  s_endpgm
