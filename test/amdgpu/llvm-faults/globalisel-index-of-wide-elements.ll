; M0 counts SGPRs, and gets the index of a 64-bit element without doubling.
; The CHECK lines of LLVM's GlobalISel/insertelement.ll expect it.

; RUN: not wavecheck verify %s -mcpu=gfx900 -global-isel --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @pick {{.*}}: wrong value in memory
define amdgpu_kernel void @pick(ptr addrspace(1) %out, ptr addrspace(4) %in, i32 %index) {
  %table = load <8 x i64>, ptr addrspace(4) %in
  %changed = insertelement <8 x i64> %table, i64 -1, i32 %index
  store <8 x i64> %changed, ptr addrspace(1) %out
  ret void
}
