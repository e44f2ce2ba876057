; A field of 32 bits in an i64 becomes v_bfe_u32, which takes its width modulo 32.

; RUN: not wavecheck verify %s -mcpu=gfx900 -global-isel --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @middle_word {{.*}}: wrong result
define i64 @middle_word(i64 %x) {
  %shifted = lshr i64 %x, 7
  %word = and i64 %shifted, 4294967295
  ret i64 %word
}
