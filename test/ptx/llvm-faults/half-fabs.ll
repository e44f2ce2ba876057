; Where there is no abs.f16, fabs goes through f32, which changes a NaN. The IR lets it change the sign bit alone.
; RUN: not wavecheck verify %s -mtriple=nvptx64-nvidia-cuda -mcpu=sm_52 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @size {{.*}} wrong result
; CHECK: (nan)
define half @size(half %a) {
  %size = call half @llvm.fabs.f16(half %a)
  ret half %size
}
