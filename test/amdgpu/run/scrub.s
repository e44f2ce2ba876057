// A scrubbing shader for gfx10: four waves clear their registers, and a quarter of LDS each. s0 is the wave's number.
// DEFINE: %{run} = wavecheck run - -mcpu=gfx1030 --block 128 --vgprs 32 --shared-bytes 8192 --reg s0=0,1,2,3 --residue
// RUN: %{run} < %s | FileCheck %s

// CHECK:      work-group (0, 0, 0), waves 0-3:
// CHECK-NEXT:   cleared: s0-s105, vcc_lo, vcc_hi, ttmp0-ttmp15, m0, flat_scratch_lo, flat_scratch_hi, v0-v31
// CHECK-NEXT:   holds new data: nothing
// CHECK-NEXT:   holds old data: nothing
// CHECK-NEXT: work-group (0, 0, 0), LDS:
// CHECK-NEXT:   cleared: 8192 bytes, 0x0-0x1fff
// CHECK-NEXT:   holds new data: nothing
// CHECK-NEXT:   holds old data: nothing

// With any loop one pass short, or a lane left out, the report names what is left.
// RUN: sed 's/^VGPRS = 32/VGPRS = 31/' %s | %{run} | FileCheck %s --check-prefix=VGPR
// RUN: sed 's/^SGPRS = 106/SGPRS = 104/' %s | %{run} | FileCheck %s --check-prefix=SGPR
// RUN: sed 's/^ROWS = 4/ROWS = 3/' %s | %{run} | FileCheck %s --check-prefix=ROW
// RUN: sed 's/^LANES = -1/LANES = 0x7fffffff/' %s | %{run} | FileCheck %s --check-prefix=LANE
// VGPR: holds old data: v31{{$}}
// SGPR: holds old data: s104-s105{{$}}
// ROW:  holds old data: 2048 bytes, 0x600-0x7ff and every 0x800 bytes up to 0x1fff
// LANE: holds old data: v0-v31 (lanes 31)

VGPRS = 32
SGPRS = 106
ROWS = 4  // of 512 bytes, for each wave
LANES = -1

  s_mov_b32 exec_lo, LANES
  s_mov_b32 m0, VGPRS - 1
next_vgpr:
  v_movreld_b32 v0, 0
  s_sub_u32 m0, m0, 1
  s_cbranch_scc0 next_vgpr

  v_mbcnt_lo_u32_b32 v4, -1, 0
  v_lshlrev_b32 v4, 4, v4
  v_lshl_add_u32 v4, s0, 11, v4
  s_mov_b32 s1, ROWS - 1
next_row:
  ds_write_b128 v4, v[0:3]
  v_add_nc_u32 v4, 512, v4
  s_sub_u32 s1, s1, 1
  s_cbranch_scc0 next_row
  v_mov_b32 v4, 0

  s_mov_b32 m0, SGPRS - 2
next_sgprs:
  s_movreld_b64 s[0:1], 0
  s_sub_u32 m0, m0, 2
  s_cbranch_scc0 next_sgprs

  .irp pair, 0, 2, 4, 6, 8, 10, 12, 14
    s_mov_b64 ttmp[\pair:\pair+1], 0
  .endr
  s_setreg_imm32_b32 hwreg(HW_REG_FLAT_SCR_LO), 0
  s_setreg_imm32_b32 hwreg(HW_REG_FLAT_SCR_HI), 0
  s_mov_b64 vcc, 0
  s_mov_b32 m0, 0
  s_endpgm
