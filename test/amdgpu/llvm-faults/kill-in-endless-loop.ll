; A loop that only `kill` leaves has no exit once some lanes are killed and others are still alive.

; RUN: not wavecheck verify %s -mcpu=gfx900 -mtriple=amdgcn --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @discard_large {{.*}}: endless loop
define amdgpu_ps void @discard_large(float %x) {
  %is_small = fcmp olt float %x, 4.0
  br i1 %is_small, label %draw, label %discard
discard:
  call void @llvm.amdgcn.kill(i1 false)
  br label %discard
draw:
  call void @llvm.amdgcn.exp.f32(i32 0, i32 15, float %x, float %x, float %x, float %x, i1 true, i1 true)
  ret void
}

declare void @llvm.amdgcn.kill(i1)
declare void @llvm.amdgcn.exp.f32(i32, i32, float, float, float, float, i1, i1)
