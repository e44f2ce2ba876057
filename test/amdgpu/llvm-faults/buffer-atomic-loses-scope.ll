; An atomic through a buffer pointer keeps its fences, but the instruction itself has the narrowest scope.
; The CHECK lines of LLVM's buffer-fat-pointer-atomicrmw-fmin.ll expect it.

; RUN: not wavecheck verify %s -mcpu=gfx1200 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @count {{.*}}: an ordering that the IR promises is not kept
define i32 @count(ptr addrspace(7) inreg %counter) {
  %old = atomicrmw add ptr addrspace(7) %counter, i32 1 monotonic
  ret i32 %old
}
