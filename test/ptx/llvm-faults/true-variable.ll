; A variable that starts as `i1 true` gets the byte -1, and loads take its upper bits to be zero.
; RUN: not wavecheck verify %s -mtriple=nvptx64-nvidia-cuda -mcpu=sm_70 --toolchain llvmlite | FileCheck %s

@flag = addrspace(1) global i1 true

; CHECK: mismatch in @number {{.*}} wrong initial value of a variable
; CHECK: IR has 0x01, the image has 0xff
define i32 @number() {
  %flag = load i1, ptr addrspace(1) @flag
  %number = zext i1 %flag to i32
  ret i32 %number
}
