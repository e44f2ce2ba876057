; 24-bit operands are divided as floats. The estimate can be one too high, and is only ever corrected upwards.
; The inputs that fail depend on the last bit of v_rcp_f32, which we round correctly.
; LLVM's own tests show it in udivrem24.ll and urem64.ll.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @divide {{.*}}: wrong result
define i32 @divide(i32 %a, i32 %b) {
  %dividend = lshr i32 %a, 8
  %divisor = and i32 %b, 255
  %quotient = udiv i32 %dividend, %divisor
  ret i32 %quotient
}
