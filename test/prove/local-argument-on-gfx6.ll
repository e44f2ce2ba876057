; gfx6 may add an offset only to a base that is not negative. LLVM knows that a kernel's argument is not.
; RUN: wavecheck verify %s -mtriple=amdgcn -mcpu=gfx600 --toolchain llvmlite --prove --trials 8 | FileCheck %s

; CHECK: @with_offset: {{.*}}; proved for all inputs
define amdgpu_kernel void @with_offset(ptr addrspace(3) %base) {
  %place = getelementptr i32, ptr addrspace(3) %base, i32 32
  store i32 1, ptr addrspace(3) %place
  ret void
}
