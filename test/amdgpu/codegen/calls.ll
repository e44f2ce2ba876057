; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s
; RUN: wavecheck verify %s -mcpu=gfx803 --strict
; RUN: wavecheck verify %s -mcpu=gfx1030 --strict

declare i32 @outside(i32, <3 x half>, i8 signext)
declare i32 @llvm.amdgcn.workitem.id.y()
declare i32 @llvm.amdgcn.workgroup.id.x()

; What is needed after a call stays in a callee-saved register. Another module's function is found through the GOT.
; CHECK-LABEL: {{^}}direct:
; CHECK-DAG: outside@gotpcrel32@lo+4
; CHECK-DAG: v_mov_b32_e32 v40, v0
; CHECK: s_swappc_b64 s[30:31],
; CHECK: v_add_u32_e32 v0, v0, v40
define i32 @direct(i32 %x, <3 x half> %h, i8 %small) {
  %y = call i32 @outside(i32 %x, <3 x half> %h, i8 signext %small)
  %sum = add i32 %y, %x
  ret i32 %sum
}

; CHECK-LABEL: triangle:
; CHECK: triangle@rel32@lo+4
define internal i32 @triangle(i32 %x) {
entry:
  %n = and i32 %x, 7
  %done = icmp eq i32 %n, 0
  br i1 %done, label %end, label %deeper
deeper:
  %less = sub i32 %n, 1
  %rest = call i32 @triangle(i32 %less)
  %sum = add i32 %rest, %n
  br label %end
end:
  %result = phi i32 [ 0, %entry ], [ %sum, %deeper ]
  ret i32 %result
}

define internal i32 @square(i32 %x) {
  %y = mul i32 %x, %x
  ret i32 %y
}

; The lanes that agree with the first make the call, until none is left.
; CHECK-LABEL: indirect:
; CHECK: [[AGAIN:.LBB[0-9_]+]]:
; CHECK: v_readfirstlane_b32
; CHECK: s_swappc_b64
; CHECK: s_cbranch_execnz [[AGAIN]]
define i32 @indirect(i1 %which, i32 %x) {
  %callee = select i1 %which, ptr @triangle, ptr @square
  %y = call i32 %callee(i32 %x)
  ret i32 %y
}

; Inputs that a function uses follow the scratch descriptor, and the work-item ids follow its arguments.
; CHECK-LABEL: where:
; CHECK: v_bfe_u32 [[Y:v[0-9]+]], v0, 10, 10
; CHECK: v_add_u32_e32 v0, s4, [[Y]]
define internal i32 @where() {
  %item = call i32 @llvm.amdgcn.workitem.id.y()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %sum = add i32 %item, %group
  ret i32 %sum
}

; CHECK-LABEL: from_kernel:
; CHECK: s_mov_b32 s32, 0
; CHECK: .amdhsa_system_vgpr_workitem_id 1
define amdgpu_kernel void @from_kernel(ptr addrspace(1) %out) {
  %index = call i32 @where()
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %index
  store i32 %index, ptr addrspace(1) %place
  ret void
}
