// RUN: llvm-mc -triple=amdgcn-amd-amdhsa -mcpu=gfx900 -filetype=obj %s -o %t.o
// RUN: llvm-objdump -d -r %t.o | FileCheck %s

.type caller,@function
caller:
  s_cbranch_scc1 .Lend
  s_add_u32 s4, s4, callee@rel32@lo+4
.Lend:
  s_endpgm

// CHECK: file format elf64-amdgpu
// CHECK: 0000000000000000 <caller>:
// CHECK-NEXT: s_cbranch_scc1 2 // 000000000000: BF850002 <caller+0xc>
// CHECK-NEXT: s_add_u32 s4, s4, {{.*}} // 000000000004: 8004FF04 00000000
// CHECK-NEXT: 0000000000000008: R_AMDGPU_REL32_LO callee+0x4
// CHECK-NEXT: s_endpgm // 00000000000C: BF810000
