; The guard of a shift is dropped because shr clamps its amount, but shr sees only the low 32 bits of that.

; RUN: not wavecheck verify %s -mtriple=nvptx64-nvidia-cuda -mcpu=sm_80 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @shift_or_zero {{.*}}: wrong result
define i64 @shift_or_zero(i64 %bits, i64 %amount) {
  %too_far = icmp ugt i64 %amount, 63
  %shifted = lshr i64 %bits, %amount
  %result = select i1 %too_far, i64 0, i64 %shifted
  ret i64 %result
}
