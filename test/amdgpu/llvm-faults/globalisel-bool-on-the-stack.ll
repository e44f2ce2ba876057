; A signext i1 that is passed on the stack is loaded as an unsigned byte, and taken to be extended already.

; RUN: not wavecheck verify %s -mcpu=gfx1030 -global-isel --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @mask {{.*}}: wrong result
define i32 @mask(<32 x i32> %fills_the_registers, i1 signext %flag) {
  %mask = sext i1 %flag to i32
  ret i32 %mask
}
