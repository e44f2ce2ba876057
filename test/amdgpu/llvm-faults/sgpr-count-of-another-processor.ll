; The SGPRs for FLAT_SCRATCH are counted for the processor of the command line, and not for that of the function.
; LLVM's own tests show it in addrspacecast.ll.

; RUN: not wavecheck verify %s -mcpu=gfx700 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @mark {{.*}}: a claim about resources is false
define amdgpu_kernel void @mark(ptr addrspace(5) %private) "target-cpu"="gfx900" {
  %flat = addrspacecast ptr addrspace(5) %private to ptr
  store volatile i32 1, ptr %flat
  ret void
}
