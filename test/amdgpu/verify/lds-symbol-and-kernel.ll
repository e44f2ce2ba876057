; A shader leaves an LDS variable to the linker. The kernel that uses it too allocates it itself.

; RUN: wavecheck verify %s -mtriple=amdgcn -mcpu=gfx900 --toolchain llvmlite | FileCheck %s
; CHECK: 2 verified, 0 mismatches, 0 skipped

@cell = addrspace(3) global i32 poison, align 4

define amdgpu_kernel void @kernel(ptr addrspace(1) %out) {
  %value = load i32, ptr addrspace(3) @cell
  store i32 %value, ptr addrspace(1) %out
  ret void
}

define amdgpu_vs float @shader() {
  %value = load float, ptr addrspace(3) @cell
  ret float %value
}
