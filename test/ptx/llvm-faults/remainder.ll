; frem becomes x - trunc(x / y) * y. That is wrong once the quotient is inexact, and loses the sign of a zero.
; An infinite y gives x, even where x is infinite too.
; RUN: not wavecheck verify %s -mtriple=nvptx64-nvidia-cuda -mcpu=sm_70 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @remainder {{.*}} wrong result
define float @remainder(float %x, float %y) {
  %rest = frem float %x, %y
  ret float %rest
}
