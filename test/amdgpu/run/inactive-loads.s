// RUN: wavecheck run %s -mcpu=gfx900 --block 64 --dump | FileCheck %s
// A load leaves inactive lanes alone, whether their addresses are valid or not.
  v_mbcnt_lo_u32_b32 v0, -1, 0
  v_mbcnt_hi_u32_b32 v0, -1, v0
  v_lshlrev_b32 v1, 2, v0
  v_lshlrev_b32 v2, 14, v0
  ds_write_b32 v1, v0
  v_mov_b32 v3, 9
  v_mov_b32 v4, 9
  s_mov_b64 exec, 1
  ds_read_b32 v3, v1
  ds_read_b32 v4, v2
  s_waitcnt lgkmcnt(0)
  v_readlane_b32 s0, v3, 5
  s_endpgm
// CHECK: s0 = 0x9
// CHECK: v{{.*}}3{{.*}}4{{.*}} = [0x0 0x9*63]
