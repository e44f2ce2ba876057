; RUN: wavecheck verify %s -mtriple=amdgcn -mcpu=gfx1200 --toolchain llvmlite | FileCheck %s
; CHECK: 1 verified, 0 mismatches, 0 skipped

define amdgpu_ps i32 @prefetch(ptr addrspace(8) inreg %buffer, i32 inreg %length) {
  call void @llvm.amdgcn.s.buffer.prefetch.data(ptr addrspace(8) %buffer, i32 128, i32 %length)
  ret i32 %length
}
