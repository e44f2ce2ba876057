; M0 bounds LDS accesses on gfx8. The callee indexes a vector with it, and the caller does not set it again.

; RUN: not wavecheck verify %s -mcpu=gfx803 --toolchain llvmlite | FileCheck %s

define hidden float @entry_of(<16 x float> %table, i32 %key) noinline {
  %first = call i32 @llvm.amdgcn.readfirstlane(i32 %key)
  %index = and i32 %first, 3
  %entry = extractelement <16 x float> %table, i32 %index
  ret float %entry
}

; CHECK: mismatch in @record {{.*}}: out-of-bounds access
define void @record(float addrspace(3)* %log, <16 x float> %table, i32 %key) {
  store volatile float 0.0, float addrspace(3)* %log
  %entry = call float @entry_of(<16 x float> %table, i32 %key)
  store volatile float %entry, float addrspace(3)* %log
  ret void
}

declare i32 @llvm.amdgcn.readfirstlane(i32)
