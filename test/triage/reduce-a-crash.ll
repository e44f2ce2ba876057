; gfx900 has no matrix instructions, so LLVM cannot select this one.

; RUN: wavecheck reduce %s -mcpu=gfx900 --toolchain llvmlite -o - | FileCheck %s
; RUN: not wavecheck bisect %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s --check-prefix=PASS

; CHECK: LLVM 22 crashes: Cannot select: intrinsic %llvm.amdgcn.mfma
; CHECK-NOT: @bystander
; CHECK: define <4 x float> @product(
; CHECK-NEXT: call <4 x float> @llvm.amdgcn.mfma
; CHECK-NEXT: ret <4 x float>

; PASS: wrong: LLVM crashed: Cannot select
; PASS: It is in instruction selection, or in another pass that cannot be left out.

define float @bystander(float %x) {
  ret float %x
}

define <4 x float> @product(float %x, <4 x float> %sum) {
  %twice = fadd float %x, %x
  %r = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float %twice, float %x, <4 x float> %sum, i32 0, i32 0, i32 0)
  %negated = fneg <4 x float> %r
  ret <4 x float> %negated
}
