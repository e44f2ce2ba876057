; llvm.amdgcn.icmp of a uniform i1 gives all ones, with no regard to EXEC. Only llvm.amdgcn.ballot is documented to heed it.
; The CHECK lines of LLVM's llvm.amdgcn.icmp.w64.ll expect it.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @mask {{.*}}: wrong value in memory
define amdgpu_kernel void @mask(ptr addrspace(1) %out, i32 %a, i32 %b) {
  %a.set = icmp slt i32 %a, 0
  %b.set = icmp slt i32 %b, 5
  %both = and i1 %a.set, %b.set
  %lanes = call i64 @llvm.amdgcn.icmp.i64.i1(i1 %both, i1 false, i32 33)
  store i64 %lanes, ptr addrspace(1) %out
  ret void
}
