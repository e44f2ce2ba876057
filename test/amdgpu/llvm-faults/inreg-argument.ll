; A caller puts inreg arguments in s0 and up, over the scratch descriptor. The callee looks for them from s16.
; LLVM's own tests show it in call-args-inreg.ll.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @produce {{.*}}: the stack is not set up for a call
; CHECK: s[0:3] does not hold the wave's scratch descriptor
declare void @consume(i32 inreg)

define void @produce() {
  call void @consume(i32 inreg 9)
  ret void
}
