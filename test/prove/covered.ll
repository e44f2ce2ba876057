; RUN: wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite --prove --trials 8 | FileCheck %s
; RUN: wavecheck verify %s -mcpu=gfx1100 --toolchain llvmlite --prove --trials 8 | FileCheck %s

; CHECK: @floats: {{.*}}; proved for all inputs
define <2 x half> @floats(<2 x half> %a, <2 x half> %b, float %c) {
  %narrow = fptrunc float %c to half
  %with = insertelement <2 x half> %b, half %narrow, i32 1
  %sum = fadd <2 x half> %a, %with
  %product = fmul <2 x half> %b, %sum
  ret <2 x half> %product
}

; CHECK: @may_alias: {{.*}}; proved for all inputs
define i32 @may_alias(ptr %p, ptr addrspace(1) %q, i16 %x) {
  store i16 %x, ptr addrspace(1) %q
  %seen = load i32, ptr %p
  ret i32 %seen
}

; CHECK: @divergent: {{.*}}; proved for all inputs
define amdgpu_kernel void @divergent(ptr addrspace(1) %out, i32 %limit) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %inside = icmp ult i32 %id, %limit
  br i1 %inside, label %write, label %done
write:
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %limit, ptr addrspace(1) %place
  br label %done
done:
  ret void
}

; CHECK: @five_turns: {{.*}}; proved for all inputs
define i32 @five_turns(i32 %x) {
entry:
  br label %loop
loop:
  %turn = phi i32 [ 0, %entry ], [ %next, %loop ]
  %state = phi i32 [ %x, %entry ], [ %mixed, %loop ]
  %shifted = lshr i32 %state, 3
  %mixed = xor i32 %shifted, %x
  %next = add i32 %turn, 1
  %again = icmp ult i32 %next, 5
  br i1 %again, label %loop, label %done
done:
  ret i32 %mixed
}

; CHECK: @through_asm: {{.*}}; proved for all inputs
define void @through_asm() {
  %pair = call <2 x i32> asm "; def $0", "=s"()
  %swapped = shufflevector <2 x i32> %pair, <2 x i32> poison, <2 x i32> <i32 1, i32 0>
  call void asm sideeffect "; use $0", "v"(<2 x i32> %swapped)
  ret void
}

; CHECK: @kept_alive: {{.*}}; proved for all inputs
define void @kept_alive(i32 %x) {
  %loaded = load volatile i32, ptr addrspace(1) poison
  %sum = add i32 %loaded, %x
  store volatile i32 %sum, ptr addrspace(1) poison
  ret void
}

; CHECK: @any_turns: {{.*}}; not proved: a loop has no small constant bound
define i32 @any_turns(i32 %x) {
entry:
  br label %loop
loop:
  %state = phi i32 [ %x, %entry ], [ %half, %loop ]
  %half = lshr i32 %state, 1
  %again = icmp ugt i32 %half, 9
  br i1 %again, label %loop, label %done
done:
  ret i32 %half
}

; CHECK: @quotient: {{.*}}; not proved: an approximate instruction
define i32 @quotient(i32 %x, i32 %y) {
  %q = udiv i32 %x, %y
  ret i32 %q
}

; CHECK: 8 verified (6 proved), 0 mismatches
