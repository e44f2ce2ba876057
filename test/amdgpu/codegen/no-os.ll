; With no OS in the triple, the arguments follow the grid's sizes, and the kernel makes its own scratch descriptor.
; RUN: llc -march=amdgcn -mcpu=tonga -verify-machineinstrs < %s | FileCheck %s
; RUN: wavecheck verify %s -mtriple=amdgcn -mcpu=tonga --strict
; RUN: wavecheck verify %s -mtriple=amdgcn -mcpu=gfx1030 --strict

; CHECK: .section .AMDGPU.config
; CHECK-NEXT: .long 47176
; CHECK-LABEL: through_stack:
; CHECK-DAG: s_mov_b32 s0, SCRATCH_RSRC_DWORD0
; CHECK-DAG: s_load_dwordx2 s[{{.*}}], s[4:5], 0x24
; CHECK-NOT: .amdhsa_kernel
define amdgpu_kernel void @through_stack(ptr addrspace(1) %out) {
  %slot = alloca i32, addrspace(5)
  %group = call i32 @llvm.amdgcn.workgroup.id.y()
  store volatile i32 %group, ptr addrspace(5) %slot
  %back = load volatile i32, ptr addrspace(5) %slot
  store i32 %back, ptr addrspace(1) %out
  ret void
}
