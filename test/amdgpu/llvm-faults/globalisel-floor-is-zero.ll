; The test for NaN is the wrong way round, so every number is taken for its own fraction.
; The CHECK lines of LLVM's GlobalISel/floor.f64.ll expect it.

; RUN: not wavecheck verify %s -mcpu=gfx600 -global-isel --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @down {{.*}}: wrong result
define double @down(i8 %n) {
  %x = uitofp i8 %n to double
  %more = fadd double %x, 1.5
  %whole = call double @llvm.floor.f64(double %more)
  ret double %whole
}
