; 0.0 - x is folded into a negate modifier without nsz. For x = 0.0 the two differ in sign.
; LLVM's own tests show it in v_mac.ll.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @offset {{.*}}: wrong result
; CHECK: IR returns 0x00000000 (0.0), machine code returns 0x80000000 (-0.0)
define float @offset(float %x, float %base) {
  %opposite = fsub float 0.0, %x
  %sum = fadd float %base, %opposite
  ret float %sum
}
