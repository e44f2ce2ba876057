; Outside a kernel, gfx8 code looks for the LDS aperture at offset 0xc4 of a null pointer.

; RUN: not wavecheck verify %s -mcpu=gfx803 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @to_generic {{.*}}: wrong result
define i8* @to_generic(i8 addrspace(3)* %local) {
  %generic = addrspacecast i8 addrspace(3)* %local to i8*
  ret i8* %generic
}
