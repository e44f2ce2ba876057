; Only its descriptor keeps such a sample from writing v0, so the code is not blamed for that register.
; RUN: not wavecheck verify %s -mtriple=amdgcn -mcpu=gfx1200 --toolchain llvmlite | FileCheck %s
; CHECK: skipped @sample: an image sample with no result

define amdgpu_ps void @sample(<8 x i32> inreg %image, <4 x i32> inreg %sampler, float %x) {
  call void @llvm.amdgcn.image.sample.1d.nortn.f32(i32 15, float %x, <8 x i32> %image, <4 x i32> %sampler, i1 0, i32 0, i32 0)
  ret void
}
