; llvm.fptrunc.round sets the rounding mode, and the function returns without restoring it.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @round_up
; CHECK: MODE was 0x3f0 at entry, and is 0x3f4 at return
define half @round_up(float %x) {
  %narrow = call half @llvm.fptrunc.round.f16.f32(float %x, metadata !"round.upward")
  ret half %narrow
}

declare half @llvm.fptrunc.round.f16.f32(float, metadata)
