// DEFINE: %{run} = wavecheck run %s -mcpu=gfx900 --grid 3 --block 64 --arg 'u8[190]' --kernel
// RUN: not %{run} buffer 2>&1 | FileCheck %s --check-prefix=BUFFER
// RUN: not %{run} shared 2>&1 | FileCheck %s --check-prefix=LDS
// RUN: %{run} shared --shared-bytes 4
// RUN: not %{run} private 2>&1 | FileCheck %s --check-prefix=SCRATCH
// RUN: not %{run} register 2>&1 | FileCheck %s --check-prefix=REGISTER
.include "Inputs/kernel.inc"

kernel buffer
  s_load_dwordx2 s[8:9], s[4:5], 0
  v_lshl_add_u32 v0, s6, 6, v0
  s_waitcnt lgkmcnt(0)
  global_store_byte v0, v0, s[8:9]
// BUFFER:      out-of-bounds.s:13:3: error: out-of-bounds access:
// BUFFER-SAME: 1-byte store at offset 190 of argument 0, which has 190 bytes
// BUFFER-NEXT: in kernel buffer, work-group (2, 0, 0), wave 0, lane 62
// BUFFER-NEXT: at buffer+{{.*}}: global_store_byte v0, v0, s[8:9]
  s_endpgm

kernel shared, lds=60
  ds_write_b8 v0, v0
// LDS:      1-byte store at address 0x3c of the work-group's LDS, which has 60 bytes
// LDS-NEXT: lane 60
  s_endpgm

kernel private, scratch=16
  s_add_u32 s0, s0, s7
  s_addc_u32 s1, s1, 0
  buffer_store_byte v0, v0, s[0:3], 0 offen
// SCRATCH:      1-byte store at address 0x10 of the work-item's scratch, which has 16 bytes
// SCRATCH-NEXT: lane 16
  s_endpgm

kernel register
  v_mov_b32 v7, 0
  v_mov_b32 v8, 0
// REGISTER: out-of-bounds.s:36:3: error: register out of range: v8 is beyond the 8 VGPRs that the wave has
  s_endpgm
