; gfx6 has no v_floor_f64, so the fraction is subtracted. That is clamped below 1, and a tiny negative gives -0.999….
; LLVM's own tests show it in ffloor.f64.ll.

; RUN: not wavecheck verify %s -mcpu=gfx600 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @down {{.*}}: wrong result
define double @down(double %x) {
  %whole = call double @llvm.floor.f64(double %x)
  ret double %whole
}
