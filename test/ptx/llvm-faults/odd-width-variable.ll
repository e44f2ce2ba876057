; The initializer of an integer wider than 64 bits loses its last byte, unless that byte is full.

; RUN: not wavecheck verify %s -mtriple=nvptx64-nvidia-cuda -mcpu=sm_80 --toolchain llvmlite | FileCheck %s

@ones = addrspace(1) global i65 -1

; CHECK: mismatch in @read {{.*}}: wrong initial value of a variable
define i65 @read() {
  %value = load i65, i65 addrspace(1)* @ones
  ret i65 %value
}
