; An i64 division of 32-bit values is done in 32 bits, where -2^31 / -1 does not fit.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @quotient {{.*}}: wrong result
define i64 @quotient(i32 %a, i32 %b) {
  %x = sext i32 %a to i64
  %y = sext i32 %b to i64
  %quotient = sdiv i64 %x, %y
  ret i64 %quotient
}
