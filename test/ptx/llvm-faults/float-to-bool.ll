; A conversion to i1 becomes a test for all bits being zero, so 0.0 gives 1 and 1.0 gives 0.
; RUN: not wavecheck verify %s -mtriple=nvptx64-nvidia-cuda -mcpu=sm_70 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @to_bool {{.*}} wrong result
define i1 @to_bool(float %x) {
  %bit = fptoui float %x to i1
  ret i1 %bit
}
