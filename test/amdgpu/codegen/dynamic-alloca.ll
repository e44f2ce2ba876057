; SP moves by the largest size that any lane asks for, and comes back from FP.
; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s
; RUN: wavecheck verify %s -mcpu=gfx803 | FileCheck %s --check-prefix=ALL
; RUN: wavecheck verify %s -mcpu=gfx1030 | FileCheck %s --check-prefix=ALL

; In a loop, the callee's object is somewhere else each time, so its accesses cannot be counted.
; ALL: 4 verified (1 in part), 0 mismatches, 0 skipped

; CHECK-LABEL: scribble:
define internal void @scribble() {
  %own = alloca [4 x i32], addrspace(5)
  store volatile [4 x i32] zeroinitializer, ptr addrspace(5) %own
  ret void
}

; CHECK-LABEL: survives_a_call:
; CHECK: v_readfirstlane_b32
; CHECK: s_cbranch_execnz
; CHECK: s_swappc_b64
; CHECK: s_mov_b32 s32, s33
define i32 @survives_a_call(i32 %x) {
  %last = and i32 %x, 31
  %count = add i32 %last, 1
  %array = alloca i32, i32 %count, align 32, addrspace(5)
  %place = getelementptr i32, ptr addrspace(5) %array, i32 %last
  store i32 %x, ptr addrspace(5) %place
  call void @scribble()
  %y = load i32, ptr addrspace(5) %place
  ret i32 %y
}

; CHECK-LABEL: in_kernel:
; CHECK: .amdhsa_uses_dynamic_stack 1
define amdgpu_kernel void @in_kernel(ptr addrspace(1) %out, i4 %n) {
  %last = zext i4 %n to i32
  %count = add i32 %last, 1
  %array = alloca i32, i32 %count, addrspace(5)
  %place = getelementptr i32, ptr addrspace(5) %array, i32 %last
  store i32 %count, ptr addrspace(5) %place
  call void @scribble()
  %y = load i32, ptr addrspace(5) %place
  store i32 %y, ptr addrspace(1) %out
  ret void
}

; Each turn frees its array, although other lanes wait after the loop.
; CHECK-LABEL: {{^}}freed_in_each_turn:
; CHECK: s_mov_b32 s32, s{{[0-9]+}}
; CHECK: buffer_store_dword
; CHECK: s_mov_b32 s32, s{{[0-9]+}}
; CHECK: s_cbranch_execnz
define i32 @freed_in_each_turn(i3 %turns) {
entry:
  br label %loop
loop:
  %left = phi i3 [ %turns, %entry ], [ %fewer, %loop ]
  %saved = call ptr addrspace(5) @llvm.stacksave.p5()
  %array = alloca [300 x i32], addrspace(5)
  store volatile i32 1, ptr addrspace(5) %array
  call void @llvm.stackrestore.p5(ptr addrspace(5) %saved)
  %fewer = sub i3 %left, 1
  %again = icmp ne i3 %fewer, 0
  br i1 %again, label %loop, label %end
end:
  ret i32 0
}
