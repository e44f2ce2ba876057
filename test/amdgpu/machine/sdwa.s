// RUN: wavecheck run %s -mcpu=gfx900 --block 64 --dump | FileCheck %s

v_mov_b32 v0, 0x11228344
v_mov_b32 v1, -1
v_mov_b32 v3, v0
v_mov_b32_sdwa v1, v0 dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:BYTE_1
v_mov_b32_sdwa v2, sext(v0) dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:BYTE_1
v_add_u32_sdwa v3, v0, v0 dst_sel:BYTE_2 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_0 src1_sel:BYTE_3
s_endpgm
// CHECK:      v1 = 0x830000
// CHECK-NEXT: v2 = 0xffff8300
// CHECK-NEXT: v3 = 0x11558344
