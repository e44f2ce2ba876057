; RUN: llc -mcpu=gfx1030 -verify-machineinstrs < %s | FileCheck %s
; RUN: wavecheck verify %s -mcpu=gfx900 --strict
; RUN: wavecheck verify %s -mcpu=gfx1030 -mattr=+wavefrontsize64 --strict

; CHECK-LABEL: diamond:
; CHECK: s_andn2_b32 [[ELSE:s[0-9]+]], exec_lo, vcc_lo
; CHECK-NEXT: s_and_saveexec_b32 [[ALL:s[0-9]+]], vcc_lo
; CHECK: v_mul_lo_u32
; CHECK: s_mov_b32 exec_lo, [[ELSE]]
; CHECK: v_xor_b32
; CHECK: s_mov_b32 exec_lo, [[ALL]]
define i32 @diamond(i32 %x, i32 %y) {
  %less = icmp slt i32 %x, %y
  br i1 %less, label %then, label %else
then:
  %product = mul i32 %x, %y
  br label %end
else:
  %mixed = xor i32 %x, %y
  br label %end
end:
  %result = phi i32 [ %product, %then ], [ %mixed, %else ]
  ret i32 %result
}

define i32 @cases(i3 %x, i32 %y) {
entry:
  switch i3 %x, label %end [ i3 0, label %double
                             i3 5, label %double
                             i3 2, label %negate
                             i3 7, label %never ]
double:
  %doubled = shl i32 %y, 1
  br label %negate
negate:
  %input = phi i32 [ %y, %entry ], [ %doubled, %double ]
  %negated = sub i32 0, %input
  br label %end
never:
  unreachable
end:
  %result = phi i32 [ 9, %entry ], [ %negated, %negate ]
  ret i32 %result
}

; A cycle with two ways in becomes one loop, and neither half is duplicated.
; CHECK-LABEL: irreducible:
; CHECK: v_lshrrev_b32_e32 v{{[0-9]+}}, 3,
; CHECK-NOT: v_lshrrev_b32_e32 v{{[0-9]+}}, 3,
; CHECK: s_setpc_b64
define i32 @irreducible(i32 %x, i1 %start) {
entry:
  br i1 %start, label %shift, label %step
shift:
  %a = phi i32 [ %x, %entry ], [ %stepped, %step ]
  %shifted = lshr i32 %a, 3
  br label %step
step:
  %b = phi i32 [ %x, %entry ], [ %shifted, %shift ]
  %stepped = add i32 %b, 5
  %large = icmp ugt i32 %stepped, 100
  br i1 %large, label %shift, label %end
end:
  ret i32 %stepped
}
