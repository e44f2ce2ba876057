; A sign extension from between 33 and 63 bits takes the sign from the low word.

; RUN: not wavecheck verify %s -mcpu=gfx900 -global-isel --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @widen {{.*}}: wrong result
define i64 @widen(i64 %x) {
  %narrow = trunc i64 %x to i40
  %wide = sext i40 %narrow to i64
  ret i64 %wide
}
