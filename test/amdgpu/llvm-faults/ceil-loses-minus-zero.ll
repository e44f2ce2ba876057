; gfx6 has no v_ceil_f64. LLVM adds 1.0 or +0.0 to the truncated number, and -0.0 + 0.0 is +0.0.
; LLVM's own tests show it in fceil64.ll.

; RUN: not wavecheck verify %s -mcpu=gfx600 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @up {{.*}}: wrong result
define double @up(double %x) {
  %whole = call double @llvm.ceil.f64(double %x)
  ret double %whole
}
