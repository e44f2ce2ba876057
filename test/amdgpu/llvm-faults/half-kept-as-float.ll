; gfx6 and gfx7 have no half arithmetic, and LLVM keeps a half in a float from one operation to the next.
; A compare-and-swap loop on a signalling NaN thus never ends.
; LLVM's own tests show it in amdgcn.bitcast.32bit.ll and global-atomicrmw-fsub.ll.

; RUN: not wavecheck verify %s -mcpu=gfx700 --toolchain llvmlite | FileCheck %s

; The sum is not rounded to half before it is used.
; CHECK: mismatch in @excess_precision {{.*}}: wrong result
define half @excess_precision(half %x, half %y) {
  %sum = fadd half %x, %y
  %back = fsub half %sum, %y
  ret half %back
}

; The way through float quiets a signalling NaN, although no arithmetic is done.
; CHECK: mismatch in @only_moved {{.*}}: wrong result
define i16 @only_moved(i1 %choose, i16 %bits) {
  %signalling = or i16 %bits, 31745
  %x = bitcast i16 %signalling to half
  %chosen = select i1 %choose, half %x, half 0xH3C00
  %moved = call half @llvm.fabs.f16(half %chosen)
  %result = bitcast half %moved to i16
  ret i16 %result
}

; The product is halfway between two halves, and the tiny addend is lost in the rounding to float.
; CHECK: mismatch in @near_tie {{.*}}: wrong result
define half @near_tie(i1 %choose) {
  %x = select i1 %choose, half 0xH3E00, half 0xH0000
  %sum = call half @llvm.fma.f16(half %x, half 0xH3C03, half 0xH0001)
  ret half %sum
}

declare half @llvm.fabs.f16(half)
declare half @llvm.fma.f16(half, half, half)
