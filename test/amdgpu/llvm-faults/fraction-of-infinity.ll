; This becomes v_fract_f32, which gives NaN for an infinity. The IR's minimum drops that NaN.
; LLVM's own tests show it in fract-match.ll.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @fraction {{.*}}: wrong result
; CHECK: inf)
define float @fraction(float %x) {
  %whole = call float @llvm.floor.f32(float %x)
  %rest = fsub float %x, %whole
  %below_one = call float @llvm.minnum.f32(float %rest, float 0x3FEFFFFFE0000000)
  %is_nan = fcmp uno float %x, 0.0
  %result = select i1 %is_nan, float %x, float %below_one
  ret float %result
}

declare float @llvm.floor.f32(float)
declare float @llvm.minnum.f32(float, float)
