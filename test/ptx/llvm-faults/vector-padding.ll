; An initializer leaves out the padding after a vector of three, so what follows comes four bytes early.

; RUN: not wavecheck verify %s -mtriple=nvptx64-nvidia-cuda -mcpu=sm_80 --toolchain llvmlite | FileCheck %s

@particle = addrspace(1) global { <3 x i32>, i32 } { <3 x i32> <i32 1, i32 2, i32 3>, i32 4 }

; CHECK: mismatch in @read {{.*}}: wrong initial value of a variable
define i32 @read() {
  %field = getelementptr { <3 x i32>, i32 }, { <3 x i32>, i32 } addrspace(1)* @particle, i32 0, i32 1
  %mass = load i32, i32 addrspace(1)* %field
  ret i32 %mass
}
