// A 16-bit result clears the rest of its register before gfx10, and keeps it from then on.
// RUN: wavecheck run %s -mcpu=gfx803 --block 64 --dump | FileCheck %s -DHIGH=
// RUN: wavecheck run %s -mcpu=gfx900 --block 64 --dump | FileCheck %s -DHIGH=
// RUN: wavecheck run %s -mcpu=gfx1030 --block 32 --dump | FileCheck %s -DHIGH=abcd

v_mov_b32 v0, 0xabcd3c00
v_add_f16 v0, v0, v0
s_endpgm
// CHECK: v0 = 0x[[HIGH]]4000

// v_mac_f16, v_madak_f16 and v_madmk_f16 keep it from gfx9 on.
// RUN: wavecheck run %S/Inputs/accumulate-half.s -mcpu=gfx803 --block 64 --dump | FileCheck %s --check-prefix=MAC -DHIGH=
// RUN: wavecheck run %S/Inputs/accumulate-half.s -mcpu=gfx900 --block 64 --dump | FileCheck %s --check-prefix=MAC -DHIGH=abcd
// MAC: v0 = 0x[[HIGH]]4000
// MAC: v1 = 0x[[HIGH]]4200
// MAC: v2 = 0x[[HIGH]]4400
