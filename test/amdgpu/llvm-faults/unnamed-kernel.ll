; The metadata of a kernel with no name has the symbol ".kd", and its descriptor is __unnamed_1.kd.
; LLVM's own tests show it in anonymous-gv.ll.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @0 {{.*}}: the metadata is wrong
define amdgpu_kernel void @0(ptr addrspace(1) %out) {
  store i32 1, ptr addrspace(1) %out
  ret void
}
