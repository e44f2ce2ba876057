; On gfx6 and gfx7, arcp alone turns 1 / sqrt(x) into v_rsq_f32, which gives infinity for a denormal.
; The CHECK lines of LLVM's fdiv_flags.f32.ll expect it.

; RUN: not wavecheck verify %s -mcpu=gfx700 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @inverse_root {{.*}}: wrong result
define float @inverse_root(float %x) {
  %root = call float @llvm.sqrt.f32(float %x)
  %inverse = fdiv arcp float 1.0, %root
  ret float %inverse
}
