; gfx6 has no v_rndne_f64. LLVM adds and subtracts 2^52, which leaves +0.0 for a small negative number.

; RUN: not wavecheck verify %s -mcpu=gfx600 -mtriple=amdgcn --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @nearest {{.*}}: wrong result
define double @nearest(double %x) {
  %whole = call double @llvm.rint.f64(double %x)
  ret double %whole
}

declare double @llvm.rint.f64(double)
