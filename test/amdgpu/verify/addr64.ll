; gfx6 reaches global memory through a descriptor and a 64-bit address in VGPRs. Either may hold any term of the sum.

; RUN: wavecheck verify %s -mtriple=amdgcn -mcpu=tahiti --toolchain llvmlite --strict | FileCheck %s
; CHECK: 2 verified, 0 mismatches, 0 skipped

define amdgpu_kernel void @wide_index(ptr addrspace(1) %out, i64 %index) {
  %slot = getelementptr i32, ptr addrspace(1) %out, i64 %index
  store i32 1, ptr addrspace(1) %slot
  ret void
}

define i32 @loaded_pointer(ptr addrspace(1) %in) {
  %pointer = load ptr addrspace(1), ptr addrspace(1) %in
  %value = load i32, ptr addrspace(1) %pointer
  ret i32 %value
}
