; A branch on "some lane has it clear" is compiled as one on "no lane has it set".
; The CHECK lines of LLVM's llvm.amdgcn.ballot.i64.ll expect it.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @any_is_clear {{.*}}: wrong result
define i32 @any_is_clear(i32 %a, i32 %b) {
  %a.set = icmp slt i32 %a, 0
  %b.set = icmp slt i32 %b, 5
  %both = and i1 %a.set, %b.set
  %clear = call i64 @llvm.amdgcn.icmp.i64.i1(i1 %both, i1 false, i32 32)
  %any = icmp ne i64 %clear, 0
  br i1 %any, label %yes, label %no
yes:
  ret i32 1
no:
  ret i32 2
}
