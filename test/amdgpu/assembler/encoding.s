// RUN: llvm-mc -triple=amdgcn -mcpu=gfx900 -show-encoding %s | FileCheck %s

s_mov_b32 s0, (1 << 4) + 2
// CHECK: s_mov_b32 s0, 18 ; encoding: [0x92,0x00,0x80,0xbe]

s_add_u32 s0, s0, table@rel32@lo+4
// CHECK: s_add_u32 s0, s0, table@rel32@lo+4 ; encoding: [0x00,0xff,0x00,0x80,A,A,A,A]
// CHECK-NEXT: fixup A - offset: 4, value: table@rel32@lo+4, kind: FK_PCRel_4

loop: s_branch loop
// CHECK: loop:
// CHECK-NEXT: s_branch loop ; encoding: [A,A,0x82,0xbf]
