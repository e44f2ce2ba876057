; Division and square root are correctly rounded, so `verify` compares them bit for bit.
; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s
; RUN: wavecheck verify %s -mcpu=gfx803 --strict
; RUN: wavecheck verify %s -mcpu=gfx1030 --strict

; CHECK-LABEL: modifiers:
; CHECK: v_fma_f32 v0, -v0, |v1|, 0.5
define float @modifiers(float %x, float %y) {
  %negated = fneg float %x
  %magnitude = call float @llvm.fabs.f32(float %y)
  %result = call float @llvm.fma.f32(float %negated, float %magnitude, float 0.5)
  ret float %result
}

; CHECK-LABEL: single:
; CHECK-NOT: s_setreg
; CHECK: v_div_fixup_f32
define float @single(float %x, float %y) {
  %root = call float @llvm.sqrt.f32(float %x)
  %quotient = fdiv float %root, %y
  ret float %quotient
}

; The refinement needs subnormals, whatever the function's mode.
; CHECK-LABEL: flushing:
; CHECK: s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 3
; CHECK: s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0
define float @flushing(float %x, float %y) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %quotient = fdiv float %x, %y
  ret float %quotient
}

define double @double(double %x, double %y) {
  %root = call double @llvm.sqrt.f64(double %x)
  %quotient = fdiv double %root, %y
  ret double %quotient
}

define half @conversions(i64 %n, double %x, half %y) {
  %from.integer = sitofp i64 %n to half
  %from.double = fptrunc double %x to half
  %quotient = fdiv half %from.double, %from.integer
  %rest = frem half %quotient, %y
  ret half %rest
}
