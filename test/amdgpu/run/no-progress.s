// DEFINE: %{run} = wavecheck run %s -mcpu=gfx900 --block 128 --max-steps 20000 --kernel
// RUN: not %{run} endless 2>&1 | FileCheck %s --check-prefix=ENDLESS
// RUN: not %{run} stuck 2>&1 | FileCheck %s --check-prefix=STUCK
// RUN: %{run} handshake
// RUN: not %{run} trap --races 2>&1 | FileCheck %s --check-prefix=TRAP
.include "Inputs/kernel.inc"

kernel endless
  s_branch endless
// ENDLESS: no-progress.s:9:3: error: endless loop: a wave has run for the step limit of 20000 instructions

// Wave 0 spins until wave 1 sets a flag.
.macro spin_or_signal wait
  v_readfirstlane_b32 s8, v0
  v_mov_b32 v1, 0
  ds_write_b32 v1, v1
  s_waitcnt lgkmcnt(0)
  s_barrier
  s_cmp_eq_u32 s8, 0
  s_cbranch_scc0 .Lsignal\@
.Lspin\@:
  ds_read_b32 v2, v1
  s_waitcnt lgkmcnt(0)
  v_cmp_eq_u32 vcc, 0, v2
  s_cbranch_vccnz .Lspin\@
.Lsignal\@:
  \wait
  ds_write_b32 v1, v0
  s_endpgm
.endm

kernel handshake, lds=4
  spin_or_signal v_nop

kernel stuck, lds=4
  spin_or_signal s_barrier
// STUCK: error: deadlock: {{.*}}, while others of its work-group wait at `s_barrier`
// STUCK-NEXT: wave 0

kernel trap
  s_barrier
  s_trap 2
// TRAP: error: trap: the wave raised trap 2

// On a large grid, one work-group goes ahead to the step limit. It must not if it is waiting for the others.
// DEFINE: %{large} = wavecheck run %s -mcpu=gfx900 --grid 1024 --block 64 --max-steps 60000 --kernel
// RUN: not %{large} endless 2>&1 | FileCheck %s --check-prefix=LARGE
// LARGE: error: endless loop
// LARGE-NEXT: work-group (0, 0, 0), wave 0

// RUN: %{large} relay --arg 'u32[1]' | FileCheck %s --check-prefix=RELAY
// RELAY: = 2500
kernel relay
  s_load_dwordx2 s[4:5], s[4:5], 0
  s_mov_b32 s8, 0
  s_cmp_eq_u32 s6, 1023
  s_cselect_b32 s9, 2500, 0
  s_waitcnt lgkmcnt(0)
.Lpoll:
  s_load_dword s10, s[4:5], 0 glc
  s_add_u32 s8, s8, 1
  s_cmp_eq_u32 s8, s9
  s_cbranch_scc1 .Lrelease
  s_waitcnt lgkmcnt(0)
  s_cmp_eq_u32 s10, 0
  s_nop 0
  s_cbranch_scc1 .Lpoll
  s_endpgm
.Lrelease:
  v_mov_b32 v0, 0
  v_mov_b32 v1, s8
  global_store_dword v0, v1, s[4:5]
  s_endpgm
