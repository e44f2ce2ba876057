; v_mad_mixlo_f16 is chosen where float denormals may be flushed, but it flushes those of half too.
; The manual does not say so: our interpreter follows LLVM's pull request 224911.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @narrowed {{.*}}: wrong result
define half @narrowed(i1 %choose) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %x = select i1 %choose, float 0x3EB0000000000000, float 0.0
  %sum = call float @llvm.fmuladd.f32(float %x, float 2.0, float %x)
  %narrow = fptrunc float %sum to half
  ret half %narrow
}

declare float @llvm.fmuladd.f32(float, float, float)
