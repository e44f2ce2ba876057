; As in llc, -march replaces the architecture alone: the rest is -mtriple's, or else the module's.
; RUN: llc -march=amdgcn -mcpu=gfx900 < %s | FileCheck %s --check-prefix=HSA
; RUN: wavecheck verify %s -march=amdgcn -mcpu=gfx900 --toolchain llvmlite --save-asm %t.s
; RUN: FileCheck %s --check-prefix=HSA < %t.s
; RUN: wavecheck verify %s -march=amdgcn -mtriple=r600-mesa-mesa3d -mcpu=gfx900 --toolchain llvmlite --save-asm %t.s
; RUN: FileCheck %s --check-prefix=MESA < %t.s

; HSA:  .amdhsa_kernel store
; MESA: .amd_kernel_code_t

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @store(ptr addrspace(1) %out) {
  store i32 1, ptr addrspace(1) %out
  ret void
}
