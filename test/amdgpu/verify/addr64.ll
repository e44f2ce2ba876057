; Either part of the address may be the uniform one, which goes into the buffer descriptor. It may be negative.
; RUN: wavecheck verify %s -mtriple=amdgcn -mcpu=gfx600 --toolchain llvmlite | FileCheck %s
; CHECK: 1 verified, 0 mismatches, 0 skipped

define i32 @uniform_offset(ptr addrspace(1) %p, i32 inreg %n) {
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %n
  %v = load i32, ptr addrspace(1) %q
  ret i32 %v
}
