; x <= y ? x : y becomes v_min_legacy_f32, which compares with <, and so picks the other of two zeros.

; RUN: not wavecheck verify %s -mcpu=gfx700 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @lesser {{.*}}: wrong result
define float @lesser(float %x, float %y) {
  %is_first = fcmp ole float %x, %y
  %lesser = select i1 %is_first, float %x, float %y
  ret float %lesser
}
