; The wrapping sum that makes the high word is merged into v_addc, so its carry is taken for the overflow.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @overflows {{.*}}: wrong result
define i1 @overflows(i32 %low, i32 %x, i32 %y, i32 %step) {
  %high = add i32 %x, %y
  %half = insertelement <2 x i32> zeroinitializer, i32 %low, i32 0
  %words = insertelement <2 x i32> %half, i32 %high, i32 1
  %count = bitcast <2 x i32> %words to i64
  %wide = zext i32 %step to i64
  %sum = call { i64, i1 } @llvm.uadd.with.overflow.i64(i64 %count, i64 %wide)
  %overflow = extractvalue { i64, i1 } %sum, 1
  ret i1 %overflow
}

declare { i64, i1 } @llvm.uadd.with.overflow.i64(i64, i64)
