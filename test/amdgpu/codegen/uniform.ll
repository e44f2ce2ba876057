; What is the same in every lane is computed once, on the scalar unit, and branches on it leave EXEC alone.
; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s --implicit-check-not=exec
; PyPI's filecheck has no --implicit-check-not.
; UNSUPPORTED: filecheck-pypi
; RUN: wavecheck verify %s -mcpu=gfx803 --strict

; CHECK-LABEL: sum:
; CHECK: [[LOOP:.LBB[0-9_]+]]:
; CHECK: s_load_dword
; CHECK: s_add_i32
; CHECK: s_cbranch_scc1 [[LOOP]]
; CHECK: global_store_dword
; The scalar cache would not see that store.
; CHECK: global_load_dword
; CHECK: s_endpgm
define amdgpu_kernel void @sum(ptr addrspace(1) %in, ptr addrspace(1) %out) "amdgpu-flat-work-group-size"="1,1" {
entry:
  br label %loop
loop:
  %index = phi i32 [ 0, %entry ], [ %next, %loop ]
  %total = phi i32 [ 0, %entry ], [ %more, %loop ]
  %place = getelementptr i32, ptr addrspace(1) %in, i32 %index
  %term = load i32, ptr addrspace(1) %place
  %more = add i32 %total, %term
  %next = add i32 %index, 1
  %again = icmp ult i32 %next, 5
  br i1 %again, label %loop, label %end
end:
  store i32 %more, ptr addrspace(1) %out
  %first = load i32, ptr addrspace(1) %in
  %second = getelementptr i32, ptr addrspace(1) %out, i32 1
  store i32 %first, ptr addrspace(1) %second
  ret void
}
