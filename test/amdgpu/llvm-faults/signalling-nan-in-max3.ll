; v_max3_f32 gets operands that were not quieted. A signalling NaN then wins the first round and loses the second.
; LLVM's own tests show it in fmax3-maximumnum.ll.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @greatest {{.*}}: wrong result
define float @greatest(float %a, float %b) {
  %greater = call float @llvm.maximumnum.f32(float %a, float %b)
  %result = call float @llvm.maximumnum.f32(float %greater, float 8.0)
  ret float %result
}

declare float @llvm.maximumnum.f32(float, float)
