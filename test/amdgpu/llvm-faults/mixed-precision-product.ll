; Where float denormals are flushed, a product and a conversion become one v_mad_mix, with no flag that allows it.
; LLVM's own tests show it in fpext-free.ll.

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

attributes #0 = { "denormal-fp-math-f32"="preserve-sign,preserve-sign" }
