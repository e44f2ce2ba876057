; What differs from gfx90a on: kernel inputs, flat scratch, aligned tuples, half registers and cache control.
; RUN: llc -mcpu=gfx90a -verify-machineinstrs < %s | FileCheck %s --check-prefixes=CHECK,GFX90A
; RUN: llc -mcpu=gfx942 -verify-machineinstrs < %s | FileCheck %s --check-prefixes=CHECK,GFX942
; RUN: llc -mcpu=gfx1100 -verify-machineinstrs < %s | FileCheck %s --check-prefixes=CHECK,GFX11
; RUN: llc -mcpu=gfx1200 -verify-machineinstrs < %s | FileCheck %s --check-prefixes=CHECK,GFX12
; RUN: wavecheck verify %s -mcpu=gfx1200 --strict
; RUN: wavecheck verify %s -mcpu=gfx90a --strict
; RUN: wavecheck verify %s -mcpu=gfx942 --strict
; RUN: wavecheck verify %s -mcpu=gfx1100 --strict
; RUN: wavecheck verify %s -mcpu=gfx1100 -mattr=+wavefrontsize64 --strict

; CHECK-LABEL: {{^}}stack:
; GFX90A: buffer_store_dword
; GFX942: scratch_store_dwordx2 off, v[{{.*}}], s32
; GFX11: scratch_store_b64 off, v[{{.*}}], s32
define i32 @stack(i32 %index, i64 %x) {
  %object = alloca [2 x i32], align 8, addrspace(5)
  store volatile i64 %x, ptr addrspace(5) %object
  %low = and i32 %index, 1
  %place = getelementptr i32, ptr addrspace(5) %object, i32 %low
  %y = load volatile i32, ptr addrspace(5) %place
  ret i32 %y
}

; CHECK-LABEL: {{^}}ids:
; GFX12: s_mov_b32 s{{[0-9]+}}, ttmp7
; GFX942: v_bfe_u32 v{{[0-9]+}}, v0, 10, 10
; GFX90A: .amdhsa_accum_offset
; GFX942: .amdhsa_enable_private_segment 1
; GFX11: .amdhsa_user_sgpr_count 14
define amdgpu_kernel void @ids(ptr addrspace(1) %out) {
  %item = call i32 @llvm.amdgcn.workitem.id.y()
  %group = call i32 @llvm.amdgcn.workgroup.id.z()
  %wide = zext i32 %group to i64
  %y = call i32 @stack(i32 %item, i64 %wide)
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %item
  store i32 %y, ptr addrspace(1) %place
  ret void
}

; CHECK-LABEL: {{^}}odd_pair:
; GFX90A: global_load_dword v0, v[{{[0-9]*[02468]}}:
; GFX11: global_load_b32 v0, v[
define i32 @odd_pair(i32 %unused, ptr addrspace(1) %p) {
  %x = load i32, ptr addrspace(1) %p
  ret i32 %x
}

; CHECK-LABEL: {{^}}root:
; GFX942: v_sqrt_f32
; GFX942-NEXT: s_nop 0
; GFX11: v_sqrt_f32
; GFX11-NEXT: s_waitcnt_depctr
; GFX11-NEXT: v_cvt_f16_f32_e32 v0.l,
define half @root(half %x) {
  %y = call half @llvm.sqrt.f16(half %x)
  ret half %y
}

; CHECK-LABEL: {{^}}publish:
; GFX90A: buffer_wbl2
; GFX90A: global_atomic_swap {{.*}} glc
; GFX90A: buffer_invl2
; GFX90A-NEXT: buffer_wbinvl1_vol
; GFX942: buffer_wbl2 sc0 sc1
; GFX942: global_atomic_swap {{.*}} sc0 sc1
; GFX942: buffer_inv sc0 sc1
; GFX11: s_waitcnt_vscnt null, 0x0
; GFX11: global_atomic_swap_b32 {{.*}} glc
; GFX11: buffer_gl1_inv
; GFX11-NEXT: buffer_gl0_inv
; GFX12: global_wb scope:SCOPE_SYS
; GFX12-NEXT: s_wait_storecnt 0x0
; GFX12: global_atomic_swap_b32 {{.*}} th:TH_ATOMIC_RETURN scope:SCOPE_SYS
; GFX12: global_inv scope:SCOPE_SYS
define i32 @publish(ptr addrspace(1) noalias %data, ptr addrspace(1) noalias %flag, i32 %x) {
  store i32 %x, ptr addrspace(1) %data
  %old = atomicrmw xchg ptr addrspace(1) %flag, i32 1 acq_rel
  ret i32 %old
}

; CHECK-LABEL: {{^}}lock:
; GFX942: ds_cmpst_rtn_b32 v0, v0, v1, v2
; GFX11: ds_cmpstore_rtn_b32 v0, v0, v2, v1
; GFX11: buffer_gl0_inv
define i32 @lock(ptr addrspace(3) %p, i32 %expected, i32 %new) {
  %pair = cmpxchg ptr addrspace(3) %p, i32 %expected, i32 %new syncscope("workgroup") acquire monotonic
  %old = extractvalue { i32, i1 } %pair, 0
  ret i32 %old
}
