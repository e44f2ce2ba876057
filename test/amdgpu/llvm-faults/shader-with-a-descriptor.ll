; A shader under amdhsa gets a kernel descriptor whose count of user SGPRs the assembler refuses.
; LLVM's own tests show it in GlobalISel/bug_shuffle_vector_to_scalar.ll.

; RUN: not wavecheck verify %s -mcpu=gfx900 -global-isel --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @shade {{.*}}: the code is not valid
define amdgpu_gs float @shade(float %x) {
  ret float %x
}
