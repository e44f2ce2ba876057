; Lanes that reach different returns get one value, because the merged result is kept in an SGPR.
; The CHECK lines of LLVM's llvm.amdgcn.inverse.ballot.i32.ll expect the same of a phi, in @inverse_ballot_branch.

; RUN: not wavecheck verify %s -mcpu=gfx900 -global-isel --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @classify {{.*}}: wrong result
define i32 @classify(i32 %x) {
  %negative = icmp slt i32 %x, 0
  br i1 %negative, label %below, label %above
below:
  ret i32 100
above:
  ret i32 200
}
