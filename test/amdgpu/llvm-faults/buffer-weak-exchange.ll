; A weak cmpxchg through a buffer pointer leaves its flag poison, so one that fails may claim success.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @try_lock {{.*}}: wrong result
define i32 @try_lock(ptr addrspace(8) inreg %buffer, i32 %free) {
  %lock = addrspacecast ptr addrspace(8) %buffer to ptr addrspace(7)
  %outcome = cmpxchg weak ptr addrspace(7) %lock, i32 %free, i32 1 monotonic monotonic
  %taken = extractvalue { i32, i1 } %outcome, 1
  %status = select i1 %taken, i32 5, i32 9
  ret i32 %status
}
