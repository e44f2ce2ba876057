; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s --check-prefixes=CHECK,GFX9
; RUN: llc -mcpu=gfx1030 -verify-machineinstrs < %s | FileCheck %s --check-prefixes=CHECK,GFX10
; RUN: wavecheck verify %s -mcpu=gfx803 --strict
; RUN: wavecheck verify %s -mcpu=gfx1030 --strict

; CHECK-LABEL: publish:
; CHECK: global_store_dword
; GFX9: s_waitcnt vmcnt(0)
; GFX10: s_waitcnt_vscnt null, 0x0
; CHECK: global_atomic_add v0, v[2:3], v4, off glc
; CHECK-NEXT: s_waitcnt vmcnt(0)
; GFX9-NEXT: buffer_wbinvl1_vol
; GFX10-NEXT: buffer_gl1_inv
; GFX10-NEXT: buffer_gl0_inv
define i32 @publish(ptr addrspace(1) %data, ptr addrspace(1) %flag, i32 %x) {
  store i32 %x, ptr addrspace(1) %data
  %old = atomicrmw add ptr addrspace(1) %flag, i32 %x acq_rel
  ret i32 %old
}

; CHECK-LABEL: result_unused:
; CHECK: ds_max_u64
define void @result_unused(ptr addrspace(3) %place, i64 %x) {
  %old = atomicrmw umax ptr addrspace(3) %place, i64 %x monotonic
  ret void
}

; CHECK-LABEL: no_such_instruction:
; CHECK: [[RETRY:.LBB[0-9_]+]]:
; CHECK: global_atomic_cmpswap
; CHECK: s_cbranch_execnz [[RETRY]]
define i8 @no_such_instruction(ptr addrspace(1) %place, i8 %x) {
  %old = atomicrmw nand ptr addrspace(1) %place, i8 %x monotonic
  ret i8 %old
}

define { i32, i1 } @exchange(ptr addrspace(3) %place, i32 %expected, i32 %new) {
  %outcome = cmpxchg ptr addrspace(3) %place, i32 %expected, i32 %new seq_cst seq_cst
  ret { i32, i1 } %outcome
}

@tile = addrspace(3) global [128 x i32] poison

; CHECK-LABEL: reverse:
; CHECK: ds_write_b32
; CHECK: s_waitcnt {{.*}}lgkmcnt(0)
; CHECK: s_barrier
; CHECK: ds_read_b32
define amdgpu_kernel void @reverse(ptr addrspace(1) %data) "amdgpu-flat-work-group-size"="128,128" !reqd_work_group_size !0 {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %global = getelementptr i32, ptr addrspace(1) %data, i32 %item
  %mine = load i32, ptr addrspace(1) %global
  %own.slot = getelementptr i32, ptr addrspace(3) @tile, i32 %item
  store i32 %mine, ptr addrspace(3) %own.slot
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %opposite = sub i32 127, %item
  %other.slot = getelementptr i32, ptr addrspace(3) @tile, i32 %opposite
  %theirs = load i32, ptr addrspace(3) %other.slot
  store i32 %theirs, ptr addrspace(1) %global
  ret void
}

!0 = !{i32 128, i32 1, i32 1}
