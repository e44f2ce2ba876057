; An external i3 is declared as .u3, which PTX lacks. LLVM's own tests show it in APIntSextParam.ll.

; RUN: not wavecheck verify %s -mcpu=sm_80 -mtriple=nvptx64 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @read {{.*}}: the code is not valid
define i3 @read() {
  %bits = load i3, ptr addrspace(1) @bits
  ret i3 %bits
}

@bits = external addrspace(1) global i3
