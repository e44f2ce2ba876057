; A 16-bit arithmetic shift becomes an SDWA select, which extends the sign through all 32 bits.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @mix_high_byte {{.*}}: wrong result
define i32 @mix_high_byte(i16 %x, i32 %hash) {
  %byte = ashr i16 %x, 8
  %wide = zext i16 %byte to i32
  %mixed = xor i32 %wide, %hash
  ret i32 %mixed
}
