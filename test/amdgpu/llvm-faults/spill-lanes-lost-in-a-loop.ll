; The second VGPR that takes spilled SGPRs is declared undefined at the head of a loop, and not before it.
; So the lane masks that the last iteration left there are never reloaded.

; RUN: not wavecheck verify %s -mcpu=gfx900 -O0 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @maze {{.*}}: {{wrong result|endless loop}}
define i1 @maze(i1 %result, i1 %again, i1 %retry, i1 %spin, i1 %leave, i64 %start) {
entry:
  br label %outer
outer:
  %count = phi i64 [ %start, %entry ], [ 0, %latch ]
  %is.inside = icmp sgt i64 %count, 0
  br i1 %is.inside, label %side, label %before
before:
  br label %enter
enter:
  br label %middle
middle:
  br i1 %leave, label %latch, label %stay
stay:
  br label %inner
inner:
  br i1 %spin, label %turn, label %check
turn:
  br label %side
side:
  br label %inner
check:
  br i1 %retry, label %middle, label %fail
fail:
  ret i1 false
latch:
  br i1 %again, label %outer, label %done
done:
  ret i1 %result
}
