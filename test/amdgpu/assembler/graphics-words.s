// The second word of an image or export instruction is not shown as an instruction of its own.
// RUN: wavecheck mc -mcpu=gfx900 -filetype=obj %s | wavecheck objdump -d - | FileCheck %s

.long 0xf0000f00, 0x00000004
.long 0xc400000f, 0x03020100
s_endpgm

// CHECK: .long 0xf0000f00, 0x00000004 ; image
// CHECK-NEXT: .long 0xc400000f, 0x03020100 ; export
// CHECK-NEXT: s_endpgm
