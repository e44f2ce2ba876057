; Earlier releases compile each of these wrongly. docs/llvm-faults.md says which.

; RUN: wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite --strict

declare float @llvm.round.f32(float)
declare float @llvm.sqrt.f32(float)

define i32 @spill_to_lanes(i32 %x) {
  call void asm sideeffect "", "~{s50}"()
  ret i32 %x
}

define float @contract_one_side(float %a, float %b, float %c) {
  %product = fmul float %a, %b
  %sum = fadd contract float %product, %c
  ret float %sum
}

define float @round_to_minus_zero(float %x) {
  %rounded = call float @llvm.round.f32(float %x)
  ret float %rounded
}

define float @reciprocal(float %x) {
  %inverse = fdiv float 1.0, %x, !fpmath !{float 2.5}
  ret float %inverse
}

define float @square_root(float %x) {
  %root = call float @llvm.sqrt.f32(float %x)
  ret float %root
}

define i64 @divide_32_bits_as_64(i32 %a, i32 %b) {
  %dividend = zext i32 %a to i64
  %divisor = zext i32 %b to i64
  %quotient = udiv i64 %dividend, %divisor
  ret i64 %quotient
}

define double @remainder(double %x) {
  %rest = frem double %x, 7.0
  ret double %rest
}
