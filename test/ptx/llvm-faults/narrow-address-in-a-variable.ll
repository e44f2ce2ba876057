; An address that an initializer cuts to 32 bits is written whole, over the next field.

; RUN: not wavecheck verify %s -mtriple=nvptx64-nvidia-cuda -mcpu=sm_80 --toolchain llvmlite | FileCheck %s

@target = addrspace(1) global i32 0
@entry = addrspace(1) global { i32, i32 } { i32 ptrtoint (i32 addrspace(1)* @target to i32), i32 7 }

; CHECK: mismatch in @read {{.*}}: wrong initial value of a variable
define i32 @read() {
  %field = getelementptr { i32, i32 }, { i32, i32 } addrspace(1)* @entry, i32 0, i32 1
  %size = load i32, i32 addrspace(1)* %field
  ret i32 %size
}
