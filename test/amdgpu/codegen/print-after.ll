; RUN: llc -mcpu=gfx900 -print-after=divergence,select -filetype=null < %s 2>&1 | FileCheck %s
; RUN: not llc -mcpu=gfx900 -print-after=polish < %s 2>&1 | FileCheck %s --check-prefix=UNKNOWN

; CHECK: # *** After divergence: clamp ***
; CHECK: [[MASK:%m[0-9]+]] = cmp_lt_i32 %v0, 0 ; divergent
; CHECK-NEXT: branch [[MASK]]
; CHECK-NEXT: bb.1: ; %negative; to bb.2; lanes may wait at bb.2
; CHECK: phi
; CHECK: # *** After select: clamp ***
; CHECK: v_cmp_gt_i32 0,
; CHECK-NOT: phi

; UNKNOWN: error: there is no pass 'polish': the passes are lower, structurize,

define i32 @clamp(i32 %x) {
entry:
  %is.negative = icmp slt i32 %x, 0
  br i1 %is.negative, label %negative, label %end
negative:
  br label %end
end:
  %y = phi i32 [ 0, %negative ], [ %x, %entry ]
  ret i32 %y
}
