; The sum is uniform, but only the vector unit can compute it, and it is never moved to an SGPR.
; LLVM's own tests show it in llvm.minimum.f32.ll.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @use_sum {{.*}}: an operand of inline asm breaks its constraint
; CHECK: machine code: ; use v
define amdgpu_kernel void @use_sum(float %a, float %b) {
  %sum = fadd float %a, %b
  call void asm sideeffect "; use $0", "s"(float %sum)
  ret void
}
