// At each barrier, one wave of a work-group is told that it came first.
// RUN: wavecheck run %s -mcpu=gfx1200 --grid 2 --block 96 --dump | FileCheck %s
// RUN: sed 's/isfirst -1/isfirst 3/' %s | not wavecheck run - -mcpu=gfx1200 2>&1 | FileCheck %s --check-prefix=NAMED
  s_barrier_signal_isfirst -1
  s_wait_kmcnt 0
  s_cselect_b32 s10, 1, 0
  s_barrier_wait -1
  s_barrier_signal_isfirst -1
  s_wait_kmcnt 0
  s_cselect_b32 s11, 2, 0
  s_barrier_wait -1
  s_add_co_i32 s20, s10, s11
  s_endpgm
// CHECK: work-group (0, 0, 0), wave 0:
// CHECK: s20 = 0x3
// CHECK: work-group (0, 0, 0), waves 1
// CHECK: s20 = 0x0
// CHECK: work-group (1, 0, 0), wave 0:
// CHECK: s20 = 0x3
// NAMED: for a named barrier
