; A uniform sign extension from between 33 and 63 bits gives s_bfe_i64 the low word, and an undefined high one.
; LLVM's GlobalISel/ssubsat.ll shows it in @s_ssubsat_i48.

; RUN: not wavecheck verify %s -mcpu=gfx900 -global-isel --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @difference {{.*}}: wrong result
define i64 @difference(i64 inreg %x, i64 inreg %y) {
  %difference = sub i64 %x, %y
  %top = shl i64 %difference, 16
  %extended = ashr i64 %top, 16
  ret i64 %extended
}
