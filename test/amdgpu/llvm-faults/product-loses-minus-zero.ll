; A product that is cut to half becomes v_mad_mixlo with +0.0 to add, which loses the sign of -0.0.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @narrowed {{.*}}: wrong result
; CHECK: IR returns 0x8000 (-0.0), machine code returns 0x0000 (0.0)
define half @narrowed(float %x, float %y) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %product = fmul float %x, %y
  %narrow = fptrunc float %product to half
  ret half %narrow
}
