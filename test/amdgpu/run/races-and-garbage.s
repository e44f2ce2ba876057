// Races and dependence on unwritten state are found unless the checks are switched off.
// DEFINE: %{run} = wavecheck run %s -mcpu=gfx900 --block 128 --arg 'u8[128]' --kernel
// RUN: %{run} racy --no-races
// RUN: not %{run} racy 2>&1 | FileCheck %s --check-prefix=RACE
// RUN: %{run} ordered --races --unwritten | FileCheck %s --check-prefix=ORDERED
// RUN: %{run} forgetful --no-unwritten
// RUN: not %{run} forgetful 2>&1 | FileCheck %s --check-prefix=UNWRITTEN
.include "Inputs/kernel.inc"

.macro store_and_end
  s_load_dwordx2 s[8:9], s[4:5], 0
  s_waitcnt lgkmcnt(0)
  global_store_byte v0, v1, s[8:9]
  s_endpgm
.endm

kernel racy, lds=128
  ds_write_b8 v0, v0
  v_xor_b32 v1, 64, v0
  ds_read_u8 v1, v1
// RACE:      races-and-garbage.s:20:3: error: data race: no barrier orders this load at 0x40
// RACE-SAME: and the store by wave 1 in `ds_write_b8 v0, v0`
// RACE-NEXT: wave 0, lane 0
  store_and_end

kernel ordered, lds=128
  ds_write_b8 v0, v0
  v_xor_b32 v1, 64, v0
  s_waitcnt lgkmcnt(0)
  s_barrier
  ds_read_u8 v1, v1
  store_and_end
// ORDERED: arg0[0:7] = 64 65 66 67 68 69 70 71

kernel forgetful
  v_cmp_ne_u32 vcc, 70, v0
  v_cndmask_b32 v1, v1, v0, vcc
  store_and_end
// UNWRITTEN:      error: dependence on unwritten state: element 70 of argument 0 is
// UNWRITTEN-NEXT: wave 1, lane 6
// UNWRITTEN-NEXT: global_store_byte
