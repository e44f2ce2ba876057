; The layout that fits a generic target's code holds on each of its members too.

; RUN: wavecheck verify %s -mtriple=amdgcn-amd-amdpal -mcpu=gfx9-generic --toolchain llvmlite | FileCheck %s
; CHECK: 1 verified, 0 mismatches, 0 skipped

@first = internal addrspace(2) global [2 x i32] poison, align 8
@second = internal addrspace(2) global [2 x i32] poison, align 16

define amdgpu_kernel void @count() {
  %a = atomicrmw add ptr addrspace(2) @first, i32 1 acq_rel
  %b = atomicrmw add ptr addrspace(2) @second, i32 2 acq_rel
  ret void
}
