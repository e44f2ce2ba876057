; 24-bit operands are divided as floats. The estimate can be one too high, and is only ever corrected upwards.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @divide {{.*}}: wrong result
define i32 @divide(i32 %a, i32 %b) {
  %dividend = lshr i32 %a, 8
  %divisor = and i32 %b, 255
  %quotient = udiv i32 %dividend, %divisor
  ret i32 %quotient
}
