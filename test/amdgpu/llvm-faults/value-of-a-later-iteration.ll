; A wave-wide value made in a loop is read from its SGPR afterwards, so a lane that left early gets a later one.

; RUN: not wavecheck verify %s -mcpu=gfx942 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @last_seen {{.*}}: wrong result
; CHECK: last written by {{.*}} v_xad_u32 v0, s{{[0-9]+}}, 2, v0
define i32 @last_seen(i32 %x, i32 %turns) convergent {
entry:
  %last = and i32 %turns, 3
  br label %loop

loop:
  %turn = phi i32 [ 0, %entry ], [ %next, %loop ]
  %most = call i32 @llvm.amdgcn.wave.reduce.umax.i32(i32 %x, i32 0)
  %flipped = xor i32 %most, 2
  %next = add i32 %turn, 1
  %again = icmp ult i32 %turn, %last
  br i1 %again, label %loop, label %done

done:
  %sum = add i32 %flipped, %x
  ret i32 %sum
}

declare i32 @llvm.amdgcn.wave.reduce.umax.i32(i32, i32)
