; In a loop with two entries, the inner cycle never writes its counter back, and so never ends.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @count_to_five {{.*}}: endless loop
; CHECK: %mode = 1
define i32 @count_to_five(i32 %mode) {
entry:
  %from_top = icmp eq i32 %mode, 0
  br i1 %from_top, label %top, label %bottom

top:
  %at_top = phi i32 [ 0, %entry ], [ %after_middle, %middle ]
  br label %middle

middle:
  %at_middle = phi i32 [ %at_top, %top ], [ %after_bottom, %bottom ]
  %after_middle = add i32 %at_middle, 1
  %stays = icmp eq i32 %mode, 1
  %is_low = icmp ult i32 %after_middle, 5
  %goes_up = and i1 %stays, %is_low
  br i1 %goes_up, label %top, label %bottom

bottom:
  %at_bottom = phi i32 [ %after_middle, %middle ], [ 0, %entry ]
  %after_bottom = add i32 %at_bottom, 1
  %again = icmp ult i32 %after_bottom, 5
  br i1 %again, label %middle, label %done

done:
  ret i32 %after_bottom
}
