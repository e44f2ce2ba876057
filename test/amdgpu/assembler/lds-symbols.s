// An LDS address has no high half, and LLVM 12's flag -t lists symbols by name.
// RUN: wavecheck mc -triple=amdgcn -mcpu=gfx900 -filetype=obj %s | wavecheck readobj -r -t - | FileCheck %s

s_mov_b32 s0, tile@abs32@lo
.amdgpu_lds tile, 256, 16
.amdgpu_lds unused, 4
.globl counter
.amdgpu_lds counter, 4

// CHECK: 0x4 R_AMDGPU_ABS32 tile
// CHECK: Name: counter
// CHECK: Name: tile
// CHECK-NEXT: Value: 0x10
// CHECK-NEXT: Size: 256
// CHECK: Section: Processor Specific (0xFF00)
// CHECK-NOT: unused
