; A byte that an arithmetic shift fills with the sign is traced to a byte of the source, which v_perm_b32 then picks.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @pack {{.*}}: wrong result
define i32 @pack(i32 %x, i32 %y) {
  %high = ashr i32 %x, 16
  %sign = lshr i32 %high, 24
  %upper = shl i32 %y, 16
  %second = and i32 %y, 65280
  %rest = or i32 %upper, %second
  %packed = or i32 %sign, %rest
  ret i32 %packed
}
