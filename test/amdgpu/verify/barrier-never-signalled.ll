; The deadlock is the IR's own, so the compiler is not blamed for it.

; RUN: not wavecheck verify %s -mcpu=gfx1200 --toolchain llvmlite | FileCheck %s
; CHECK: skipped @wait_alone: the IR waits at a barrier that it never signals

define amdgpu_kernel void @wait_alone() {
  call void @llvm.amdgcn.s.barrier.wait(i16 -1)
  ret void
}
