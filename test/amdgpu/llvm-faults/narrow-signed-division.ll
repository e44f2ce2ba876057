; The quotient of two sign-extended values is cut to their width, but MIN / -1 needs one bit more.
; LLVM's own tests show it in sdivrem24.ll.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @divide_fields {{.*}}: wrong result
; CHECK: IR returns 0x00000800 (2048), machine code returns 0xfffff800 (-2048)
define i32 @divide_fields(i32 %packed) {
  %shifted = shl i32 %packed, 20
  %low = ashr i32 %shifted, 20
  %high = ashr i32 %packed, 20
  %quotient = sdiv i32 %low, %high
  ret i32 %quotient
}
