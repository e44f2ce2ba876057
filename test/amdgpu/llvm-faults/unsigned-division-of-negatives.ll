; Many sign bits are taken to mean that an unsigned operand is small enough to be divided as a float.

; RUN: not wavecheck verify %s -mcpu=gfx900 -O0 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @quotient {{.*}}: wrong result
define i32 @quotient(i8 %a, i8 %b) {
  %x = sext i8 %a to i32
  %y = sext i8 %b to i32
  %quotient = udiv i32 %x, %y
  ret i32 %quotient
}
