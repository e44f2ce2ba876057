// A bad line is reported, and the rest is assembled.
// RUN: not llvm-mc -triple=amdgcn -mcpu=gfx900 %s 2>%t.err | FileCheck %s
// RUN: FileCheck %s --check-prefix=ERROR --input-file=%t.err

s_endpgn
// ERROR: errors-go-on.s:5:1: error: invalid instruction, did you mean: s_endpgm
// ERROR-NEXT: s_endpgn
// ERROR-NEXT: ^

.byte 1, 256
// ERROR: errors-go-on.s:10:10: error: out of range literal value

s_nop 3
// CHECK: s_nop 3
