; A volatile load through a noalias readonly argument becomes ld.global.nc, which is not volatile.

; RUN: not wavecheck verify %s -mtriple=nvptx64-nvidia-cuda -mcpu=sm_80 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @poll {{.*}}: a volatile access is missing or wrong
define ptx_kernel void @poll(i32* noalias readonly %status, i32* %out) {
  %value = load volatile i32, i32* %status
  store i32 %value, i32* %out
  ret void
}
