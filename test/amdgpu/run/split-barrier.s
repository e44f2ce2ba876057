// A wave must signal a split barrier, with its LDS stores complete, before it waits there.
// DEFINE: %{run} = wavecheck run - -mcpu=gfx1200 --block 64 --reg s0=0,128 --dump
// RUN: %{run} < %s | FileCheck %s
// RUN: sed '/^  s_barrier_signal/d' %s | not %{run} 2>&1 | FileCheck %s --check-prefix=UNSIGNALLED
// RUN: sed '/^  s_wait_dscnt 0 /d' %s | not %{run} 2>&1 | FileCheck %s --check-prefix=EARLY
  v_mbcnt_lo_u32_b32 v0, -1, 0
  v_lshl_add_u32 v0, v0, 2, s0
  ds_store_b32 v0, v0
  s_wait_dscnt 0 // before the signal
  s_barrier_signal -1
  v_xor_b32 v1, 128, v0
  s_wait_dscnt 0
  s_barrier_wait -1
  ds_load_b32 v2, v1
  s_endpgm
// CHECK: wave 0:
// CHECK: v[1:2] = 0x80 + 4*lane
// UNSIGNALLED: deadlock: the wave waits at a barrier that it has not signalled
// EARLY: missing wait: another wave passed the barrier with no s_waitcnt for `ds_store_b32 v0, v0`
