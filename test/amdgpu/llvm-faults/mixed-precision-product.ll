; Where float denormals are flushed, a product and a conversion become one v_mad_mix, with no flag that allows it.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; The product is never rounded to half.
; CHECK: mismatch in @widened {{.*}}: wrong result
; CHECK: v_mad_mix_f32
define float @widened(half %x, half %y, float %z) #0 {
  %product = fmul half %x, %y
  %wide = fpext half %product to float
  %sum = fadd float %wide, %z
  ret float %sum
}

; Adding +0.0 to the product loses the sign of -0.0.
; CHECK: mismatch in @narrowed {{.*}}: wrong result
; CHECK: IR returns 0x8000 (-0.0), machine code returns 0x0000 (0.0)
define half @narrowed(float %x, float %y) #0 {
  %product = fmul float %x, %y
  %narrow = fptrunc float %product to half
  ret half %narrow
}

attributes #0 = { "denormal-fp-math-f32"="preserve-sign,preserve-sign" }
