; llvm.amdgcn.fcmp with the predicate `one` is selected as v_cmp_neq, which is true for NaN.
; LLVM's own tests show it in llvm.amdgcn.fcmp.ll.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @lanes_that_differ {{.*}}: wrong result
; CHECK: (nan)
declare i64 @llvm.amdgcn.fcmp.i64.f32(float, float, i32)

define i64 @lanes_that_differ(float %a, float %b) {
  %mask = call i64 @llvm.amdgcn.fcmp.i64.f32(float %a, float %b, i32 6)
  ret i64 %mask
}
