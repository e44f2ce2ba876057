; The expansion of ldexp scales a half down by 2^-20 at the most, which does not reach zero.
; RUN: not wavecheck verify %s -mtriple=nvptx64-nvidia-cuda -mcpu=sm_70 --toolchain llvmlite | FileCheck %s

; CHECK:      mismatch in @vanishing {{.*}} wrong result
; CHECK:      IR returns 0x0000 (0.0), machine code returns 0x0010
define half @vanishing(i1 %far) {
  %exponent = select i1 %far, i32 -1000, i32 -100
  %scaled = call half @llvm.ldexp.f16.i32(half 1.0, i32 %exponent)
  ret half %scaled
}
