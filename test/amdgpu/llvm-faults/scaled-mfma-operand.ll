; An operand of 8 registers is kept whole, although its format fills only 4. The assembler refuses that.
; The CHECK lines of LLVM's llvm.amdgcn.mfma.scale.f32.16x16x128.f8f6f4.ll expect it.

; RUN: not wavecheck verify %s -mcpu=gfx950 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @product {{.*}}: the code is not valid
define <4 x float> @product(<8 x i32> %a, <8 x i32> %b, <4 x float> %c) {
  %d = call <4 x float> @llvm.amdgcn.mfma.scale.f32.16x16x128.f8f6f4(<8 x i32> %a, <8 x i32> %b, <4 x float> %c, i32 0, i32 4, i32 0, i32 0, i32 0, i32 0)
  ret <4 x float> %d
}
