; "x if it is ordered and not 3, else 3" is folded to x, although a NaN must give 3.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @three_for_nan {{.*}}: wrong result
; CHECK: IR returns 0x40400000 (3.0), machine code returns {{.*}} (nan)
define float @three_for_nan(float %x) {
  %differs = fcmp one float %x, 3.0
  %chosen = select i1 %differs, float %x, float 3.0
  ret float %chosen
}
