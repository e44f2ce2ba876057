; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s
; RUN: wavecheck verify %s -mcpu=gfx803 --strict
; RUN: wavecheck verify %s -mcpu=gfx900 --strict

; CHECK-LABEL: multiply_add:
; CHECK: v_mad_u64_u32
; CHECK-NOT: v_add
; CHECK: s_setpc_b64
define i64 @multiply_add(i32 %a, i32 %b, i64 %c) {
  %wide.a = zext i32 %a to i64
  %wide.b = zext i32 %b to i64
  %product = mul i64 %wide.a, %wide.b
  %sum = add i64 %product, %c
  ret i64 %sum
}

; The bits above a narrow value are cleaned only where they would show.
; CHECK-LABEL: odd_width:
; CHECK: v_add_u32_e32 v0, v0, v1
; CHECK-NEXT: v_bfe_i32 v0, v0, 0, 19
define i19 @odd_width(i19 %a, i19 %b) {
  %sum = add i19 %a, %b
  %quarter = ashr i19 %sum, 2
  ret i19 %quarter
}

; CHECK-LABEL: by_constant:
; CHECK: v_mul_hi_u32
; CHECK-NOT: v_rcp
; CHECK: s_setpc_b64
define i32 @by_constant(i32 %x) {
  %quotient = udiv i32 %x, 7
  ret i32 %quotient
}

define { i32, i8, i64, i48 } @divide(i32 %a, i32 %b, i8 %c, i8 %d, i64 %e, i64 %f, i48 %g, i48 %h) {
  %word = urem i32 %a, %b
  %byte = sdiv i8 %c, %d
  %wide = udiv i64 %e, %f
  %odd = srem i48 %g, %h
  %r0 = insertvalue { i32, i8, i64, i48 } poison, i32 %word, 0
  %r1 = insertvalue { i32, i8, i64, i48 } %r0, i8 %byte, 1
  %r2 = insertvalue { i32, i8, i64, i48 } %r1, i64 %wide, 2
  %r3 = insertvalue { i32, i8, i64, i48 } %r2, i48 %odd, 3
  ret { i32, i8, i64, i48 } %r3
}

define { i64, i1 } @intrinsics(i64 %a, i64 %b) {
  %swapped = call i64 @llvm.bswap.i64(i64 %a)
  %zeros = call i64 @llvm.ctlz.i64(i64 %b, i1 false)
  %rotated = call i64 @llvm.fshl.i64(i64 %swapped, i64 %swapped, i64 %zeros)
  %result = call { i64, i1 } @llvm.smul.with.overflow.i64(i64 %rotated, i64 %b)
  ret { i64, i1 } %result
}
