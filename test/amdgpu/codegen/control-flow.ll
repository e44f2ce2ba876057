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

; After %join the wave looks for lanes at %late, even if it came by %scalar, from where no lane can get there.
define amdgpu_kernel void @mask_outlives_its_paths(ptr addrspace(1) %out, i32 %a, i32 %b, i1 %uniform) {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %item
  %is.zero = icmp eq i32 %b, 0
  br i1 %is.zero, label %late, label %choose
choose:
  br i1 %uniform, label %scalar, label %split
scalar:
  %sum = add i32 %a, %b
  %mixed = xor i32 %a, %b
  %product = mul i32 %a, %b
  %both = mul i32 %sum, %mixed
  %all = or i32 %both, %product
  br label %join
split:
  %is.odd = trunc i32 %item to i1
  br i1 %is.odd, label %late, label %join
join:
  %x = phi i32 [ %all, %scalar ], [ 1, %split ]
  store i32 %x, ptr addrspace(1) %place
  br label %end
late:
  store i32 2, ptr addrspace(1) %place
  br label %end
end:
  ret void
}
