; Either part of the address may be the uniform one, which goes into the buffer descriptor. It may be negative.
; RUN: wavecheck verify %s -mtriple=amdgcn -mcpu=gfx600 --toolchain llvmlite | FileCheck %s
; CHECK: 2 verified, 0 mismatches, 0 skipped

define i32 @uniform_offset(ptr addrspace(1) %p, i32 inreg %n) {
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %n
  %v = load i32, ptr addrspace(1) %q
  ret i32 %v
}

; Here the whole address goes into the descriptor, so no object can lie beyond 48 bits.
define amdgpu_kernel void @whole_address(ptr addrspace(1) %p, i64 %n, i32 %value) {
  %q = getelementptr i32, ptr addrspace(1) %p, i64 %n
  %old = atomicrmw nand ptr addrspace(1) %q, i32 %value monotonic
  ret void
}
