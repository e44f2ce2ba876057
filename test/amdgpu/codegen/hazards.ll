; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s
; RUN: llc -mcpu=gfx1030 -verify-machineinstrs < %s | FileCheck %s --check-prefix=GFX10 --implicit-check-not=s_nop
; PyPI's filecheck has no --implicit-check-not.
; UNSUPPORTED: filecheck-pypi
; GFX10: s_setpc_b64

; CHECK-LABEL: lane_select:
; CHECK: v_readfirstlane_b32 [[LANE:s[0-9]+]], v1
; CHECK-NEXT: s_nop 3
; CHECK-NEXT: v_readlane_b32 s{{[0-9]+}}, v0, [[LANE]]
define i32 @lane_select(i32 %x, i32 %lane) {
  %picked = call i32 @llvm.amdgcn.readlane(i32 %x, i32 %lane)
  ret i32 %picked
}

; CHECK-LABEL: dpp_source:
; CHECK: v_mul_lo_u32
; CHECK-NEXT: s_nop 1
; CHECK-NEXT: v_mov_b32_dpp v0, v1 row_shr:1 row_mask:0xf bank_mask:0xf
define i32 @dpp_source(i32 %old, i32 %x) {
  %square = mul i32 %x, %x
  %shifted = call i32 @llvm.amdgcn.update.dpp.i32(i32 %old, i32 %square, i32 273, i32 15, i32 15, i1 false)
  ret i32 %shifted
}

; CHECK-LABEL: division_flag:
; CHECK: v_cmp_eq_u32_e32 vcc,
; CHECK-NEXT: s_nop 3
; CHECK-NEXT: v_div_fmas_f32
define float @division_flag(float %x, i32 %n) {
  %flag = icmp eq i32 %n, 0
  %y = call float @llvm.amdgcn.div.fmas.f32(float %x, float %x, float %x, i1 %flag)
  ret float %y
}

; CHECK-LABEL: scalar_address:
; CHECK: v_readfirstlane_b32
; CHECK: s_nop
; CHECK-NEXT: global_store_dword v{{[0-9]+}}, v2, s[
define void @scalar_address(ptr addrspace(1) %p, i32 %x) {
  %same = call ptr addrspace(1) @llvm.amdgcn.readfirstlane(ptr addrspace(1) %p)
  store i32 %x, ptr addrspace(1) %same
  ret void
}

; CHECK-LABEL: wide_store:
; CHECK: global_store_dwordx3 v[{{.*}}], v[0:2], off
; CHECK-NEXT: s_nop 0
; CHECK-NEXT: v_mov_b32_e32 v0, 1
define i32 @wide_store(<3 x i32> %data, ptr addrspace(1) %p) {
  store <3 x i32> %data, ptr addrspace(1) %p
  ret i32 1
}
