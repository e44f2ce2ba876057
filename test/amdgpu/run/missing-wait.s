// DEFINE: %{run} = wavecheck run %s -mcpu=gfx900 --block 64 --arg 'u32[64]=iota' --kernel
// RUN: not %{run} scalar 2>&1 | FileCheck %s --check-prefix=SCALAR
// RUN: not %{run} vector 2>&1 | FileCheck %s --check-prefix=VECTOR
// RUN: not %{run} barrier --block 128 2>&1 | FileCheck %s --check-prefix=BARRIER
.include "Inputs/kernel.inc"

// Scalar loads return in any order, so only a wait for zero proves one done.
kernel scalar
  s_load_dword s8, s[4:5], 0
  s_load_dword s9, s[4:5], 4
  s_waitcnt lgkmcnt(1)
  v_mov_b32 v1, s8
// SCALAR:      missing-wait.s:12:3: error: missing wait: s8 is read before the s_waitcnt lgkmcnt(0)
// SCALAR-SAME: that covers `s_load_dword s8, s[4:5], 0x0` (line 9)
// SCALAR-NEXT: in kernel scalar, work-group (0, 0, 0), wave 0
// SCALAR-NEXT: at scalar+0x14: v_mov_b32_e32 v1, s8
  s_endpgm

kernel vector
  s_load_dwordx2 s[8:9], s[4:5], 0
  s_waitcnt lgkmcnt(0)
  global_load_ubyte v1, v0, s[8:9]
  global_load_ubyte v2, v0, s[8:9]
  s_waitcnt vmcnt(1)
  v_mov_b32 v3, v1
  v_mov_b32 v2, 0
// VECTOR: missing-wait.s:26:3: error: missing wait: v2 is written before the s_waitcnt vmcnt(0)
  s_endpgm

kernel barrier, lds=128
  ds_write_b8 v0, v0
  s_barrier
  v_xor_b32 v0, 64, v0
  ds_read_u8 v1, v0
// BARRIER: missing-wait.s:34:3: error: missing wait: another wave passed the barrier with no s_waitcnt
// BARRIER-SAME: for `ds_write_b8 v0, v0`
  s_endpgm
