; A 64-bit count that is moved to the vector unit adds 32 to -1 with no clamp, so zero has 31 leading zeros.

; RUN: not wavecheck verify %s -mcpu=gfx803 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @count {{.*}}: wrong value in memory
define amdgpu_kernel void @count(i64 addrspace(1)* %place) {
  %x = load volatile i64, i64 addrspace(1)* %place
  %zeros = call i64 @llvm.ctlz.i64(i64 %x, i1 false)
  store i64 %zeros, i64 addrspace(1)* %place
  ret void
}

declare i64 @llvm.ctlz.i64(i64, i1)
