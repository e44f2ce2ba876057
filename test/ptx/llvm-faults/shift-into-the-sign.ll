; An extended shift by 15 becomes mul.wide by 2^15, which is negative as a signed 16-bit operand.

; RUN: not wavecheck verify %s -mtriple=nvptx64-nvidia-cuda -mcpu=sm_80 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @sign_mask {{.*}}: wrong result
define i32 @sign_mask(i16 %zero_or_ones) {
  %top = shl nsw i16 %zero_or_ones, 15
  %wide = sext i16 %top to i32
  ret i32 %wide
}
