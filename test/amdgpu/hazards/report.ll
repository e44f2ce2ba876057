; A hazard is a mismatch, even on a path that no trial takes.
; RUN: llc -mcpu=gfx900 < %s > %t.good.s
; RUN: wavecheck verify %s -mcpu=gfx900 --asm %t.good.s --llvm-release 12 --strict
; RUN: grep -v s_nop %t.good.s > %t.s
; RUN: not wavecheck verify %s -mcpu=gfx900 --asm %t.s --llvm-release 12 | FileCheck %s

; CHECK: mismatch in @rarely (gfx900, LLVM 12): missing wait states
; CHECK-NEXT: .s:{{[0-9]+}}: v_readfirstlane_b32 [[LANE:s[0-9]+]], v1 writes [[LANE]]
; CHECK-NEXT: .s:{{[0-9]+}}: v_readlane_b32 s{{[0-9]+}}, v0, [[LANE]] reads it after 0 wait states, and needs 4
; CHECK-NEXT: rule: VALU writes the SGPR that selects a lane
define i32 @rarely(i32 %x, i32 %lane) {
entry:
  %square = mul i32 %x, %x
  %never = icmp eq i32 %square, 2
  br i1 %never, label %pick, label %end
pick:
  %picked = call i32 @llvm.amdgcn.readlane(i32 %x, i32 %lane)
  br label %end
end:
  %result = phi i32 [ %picked, %pick ], [ %x, %entry ]
  ret i32 %result
}
