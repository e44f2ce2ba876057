; In wave64, LLVM 21 lets a compare overwrite the mask of a select, and reads it with no wait. LLVM 22 waits.
; RUN: wavecheck verify %s -mcpu=gfx1100 -mattr=+wavefrontsize64 --toolchain llvmlite --strict
; RUN: wavecheck verify %s -mcpu=gfx1100 -mattr=+wavefrontsize64 --strict

define i32 @two_selects(i32 %x, i32 %y, i32 %z) {
  %is_seven = icmp eq i32 %x, 7
  %first = select i1 %is_seven, i32 %y, i32 %z
  %is_small = icmp ult i32 %first, 9
  %second = select i1 %is_small, i32 %x, i32 %y
  ret i32 %second
}
