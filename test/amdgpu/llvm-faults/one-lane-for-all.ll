; Shifts and adds of a divergent value select s_lshl_add. A long chain stays scalar, and reads the first lane alone.

; RUN: not wavecheck verify %s -mcpu=gfx900 -O0 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @hash {{.*}}: wrong result
define i32 @hash(i32 %seed, i32 inreg %salt) {
  %shifted1 = shl i32 %seed, 1
  %hash1 = add i32 %shifted1, %salt
  %shifted2 = shl i32 %hash1, 3
  %hash2 = add i32 %shifted2, %salt
  %shifted3 = shl i32 %hash2, 1
  %hash3 = add i32 %shifted3, %salt
  %shifted4 = shl i32 %hash3, 3
  %hash4 = add i32 %shifted4, %salt
  %shifted5 = shl i32 %hash4, 1
  %hash5 = add i32 %shifted5, %salt
  %shifted6 = shl i32 %hash5, 4
  %hash6 = add i32 %shifted6, %salt
  ret i32 %hash6
}
