// On gfx8 a minimum keeps denormals whatever MODE says, and yet it takes an output modifier as the others do.
// RUN: wavecheck run %s -mcpu=gfx803 --block 64 --dump | FileCheck %s

s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 6), 0
v_min_f32 v0, 1, 1.0
v_min_f32 v1, 2.0, 1.0 mul:4
s_endpgm
// CHECK:      v0 = 0x1
// CHECK-NEXT: v1 = 0x40800000
