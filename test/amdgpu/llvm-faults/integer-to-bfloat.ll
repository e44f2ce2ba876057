; An integer is rounded to float and then to bfloat, so one just above a tie is rounded down.
; LLVM's own tests show it in itofp.i128.bf.ll.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @convert {{.*}}: wrong result
define bfloat @convert(i8 %n) {
  %low = zext i8 %n to i32
  %near.a.tie = or i32 %low, u0x40400000
  %rounded = uitofp i32 %near.a.tie to bfloat
  ret bfloat %rounded
}
