; Under afn, a double's root may come from rcp.approx.ftz.f64, which computes only the high word.

; RUN: wavecheck verify %s -mtriple=nvptx64-nvidia-cuda -mcpu=sm_70 --toolchain llvmlite --strict

define double @root(double %x) "reciprocal-estimates"="sqrtd" {
  %root = call nsz ninf afn double @llvm.sqrt.f64(double %x)
  ret double %root
}
