; The matcher for v_dot4 takes any operation with two operands for the next addition of the chain.

; RUN: not wavecheck verify %s -mcpu=gfx906 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @mark_and_add {{.*}}: wrong result
define i32 @mark_and_add(i8 %a, i8 %b, i32 %marks) {
  %x = zext i8 %a to i32
  %y = zext i8 %b to i32
  %product = mul i32 %x, %y
  %marked = or i32 %product, %marks
  %sum = add i32 %marked, %product
  ret i32 %sum
}
