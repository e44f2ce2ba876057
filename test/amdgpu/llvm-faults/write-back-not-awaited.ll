; The wait after buffer_wbl2 is dropped when no other access is outstanding, so the release may overtake it.
; LLVM's own tests show it in atomicrmw-expand.ll.

; RUN: not wavecheck verify %s -mcpu=gfx942 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @signal {{.*}}: an ordering that the IR promises is not kept
; CHECK: buffer_wbl2
; CHECK-NEXT: may still be in flight
define void @signal(ptr addrspace(1) %flag) {
  store atomic i32 1, ptr addrspace(1) %flag release, align 4
  ret void
}
