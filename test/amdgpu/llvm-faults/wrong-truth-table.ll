; Where two operands share a source, v_bitop3_b32 gets a table that was made for sources since replaced.

; RUN: not wavecheck verify %s -mcpu=gfx950 -O0 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @differ {{.*}}: wrong result
define i32 @differ(i32 %a, i32 %b, i32 %c) {
  %both = and i32 %a, %b
  %either = or i32 %a, %c
  %least = and i32 %both, %either
  %most = or i32 %both, %either
  %difference = xor i32 %least, %most
  ret i32 %difference
}
