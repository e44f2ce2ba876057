; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 < %s | FileCheck %s

; Lanes leave this loop at different times.

; CHECK-LABEL: gcd:
; CHECK: s_cbranch_exec
; CHECK: s_setpc_b64
define i32 @gcd(i32 %a, i32 %b) {
entry:
  %trivial = icmp eq i32 %b, 0
  br i1 %trivial, label %done, label %loop

loop:
  %x = phi i32 [ %a, %entry ], [ %y, %loop ]
  %y = phi i32 [ %b, %entry ], [ %rest, %loop ]
  %rest = urem i32 %x, %y
  %divides = icmp eq i32 %rest, 0
  br i1 %divides, label %done, label %loop

done:
  %result = phi i32 [ %a, %entry ], [ %y, %loop ]
  ret i32 %result
}
