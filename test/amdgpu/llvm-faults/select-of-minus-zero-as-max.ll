; A select becomes a maximum without nsz. +0.0 is not above -0.0 for fcmp, but it is for v_max_f32.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @at_least_minus_zero {{.*}}: wrong result
; CHECK: IR returns 0x80000000 (-0.0), machine code returns 0x00000000 (0.0)
define float @at_least_minus_zero(float %x) {
  %above = fcmp ogt float %x, -0.0
  %chosen = select i1 %above, float %x, float -0.0
  ret float %chosen
}
