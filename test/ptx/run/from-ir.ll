; IR for NVPTX is compiled on the way.
; RUN: wavecheck run %s -mcpu=sm_70 --toolchain llvmlite --block 4 --arg 'f32[4]=iota' --arg f32=0.5 | FileCheck %s

; CHECK: arg0[0:3] = 3.0 2.5 2.0 1.5

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @mirror(ptr %data, float %scale) {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %at = getelementptr float, ptr %data, i32 %t
  %own = load float, ptr %at
  %other = call float @llvm.nvvm.shfl.sync.bfly.f32(i32 15, float %own, i32 3, i32 31)
  %sum = call float @llvm.fma.f32(float %own, float %scale, float %other)
  store float %sum, ptr %at
  ret void
}
