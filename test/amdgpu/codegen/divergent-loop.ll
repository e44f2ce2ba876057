; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s
; RUN: wavecheck verify %s -mcpu=gfx803 --strict
; RUN: wavecheck verify %s -mcpu=gfx1030 --strict

; The counter is the same in all lanes that are still in the loop. Each takes its own last value with it.
; CHECK-LABEL: first_root:
; CHECK: s_mov_b64 [[ALL:s.[0-9]+:[0-9]+.]], exec
; CHECK: [[LOOP:.LBB[0-9_]+]]:
; CHECK: s_mul_i32
; CHECK: v_mov_b32_e32 v{{[0-9]+}}, s{{[0-9]+}}
; CHECK: s_and_b64 exec, exec,
; CHECK-NEXT: s_cbranch_execnz [[LOOP]]
; CHECK: s_mov_b64 exec, [[ALL]]
define i32 @first_root(i8 zeroext %x) {
entry:
  %limit = zext i8 %x to i32
  br label %loop
loop:
  %n = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %n, 1
  %square = mul i32 %next, %next
  %small = icmp ult i32 %square, %limit
  br i1 %small, label %loop, label %end
end:
  ret i32 %next
}

; Lanes leave two loops at once, by different exits, and a comparison outlives its turn.
; CHECK-LABEL: factor:
; CHECK: s_or_b64 [[FOUND:s.[0-9]+:[0-9]+.]], [[FOUND]],
; CHECK: s_mov_b64 exec, [[FOUND]]
define i32 @factor(i32 %x) {
entry:
  %wanted = and i32 %x, 31
  br label %outer
outer:
  %a = phi i32 [ 2, %entry ], [ %a.next, %outer.end ]
  br label %inner
inner:
  %b = phi i32 [ 2, %outer ], [ %b.next, %inner.end ]
  %product = mul i32 %a, %b
  %is.square = icmp eq i32 %a, %b
  %hit = icmp eq i32 %product, %wanted
  br i1 %hit, label %found, label %inner.end
inner.end:
  %b.next = add i32 %b, 1
  br i1 %is.square, label %outer.end, label %inner
outer.end:
  %a.next = add i32 %a, 1
  %more = icmp ult i32 %a.next, 6
  br i1 %more, label %outer, label %none
found:
  %answer = select i1 %is.square, i32 -1, i32 %b
  ret i32 %answer
none:
  ret i32 0
}
