; Before sm_90 an integer is rounded to float and then to bfloat, so one just above a tie is rounded down.

; RUN: not wavecheck verify %s -mtriple=nvptx64-nvidia-cuda -mcpu=sm_80 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @convert {{.*}}: wrong result
define bfloat @convert(i32 %x) {
  %rounded = sitofp i32 %x to bfloat
  ret bfloat %rounded
}
