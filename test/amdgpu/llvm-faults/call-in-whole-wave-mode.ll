; The call's argument and result pass through v0 with all lanes on, and its inactive lanes are not saved.
; LLVM's own tests show it in wwm-reserved-spill.ll.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite --function caller | FileCheck %s

; CHECK: mismatch in @caller {{.*}}: inactive lanes are not preserved
define i32 @caller(i32 %x) {
  %everywhere = call i32 @llvm.amdgcn.set.inactive.i32(i32 %x, i32 0)
  %next = call i32 @successor(i32 %everywhere)
  %sum = add i32 %next, %everywhere
  %result = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %sum)
  ret i32 %result
}

define hidden i32 @successor(i32 %x) noinline {
  %next = add i32 %x, 1
  ret i32 %next
}

declare i32 @llvm.amdgcn.set.inactive.i32(i32, i32)
declare i32 @llvm.amdgcn.strict.wwm.i32(i32)
