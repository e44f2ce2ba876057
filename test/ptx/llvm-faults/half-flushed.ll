; An attribute that is only about f32 puts .ftz on f16 arithmetic, which flushes its subnormals.
; RUN: not wavecheck verify %s -mtriple=nvptx64-nvidia-cuda -mcpu=sm_70 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @sum {{.*}} wrong result
define half @sum(half %a, half %b) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %sum = fadd half %a, %b
  ret half %sum
}
