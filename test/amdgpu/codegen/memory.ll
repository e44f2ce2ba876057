; RUN: llc -mcpu=gfx803 -verify-machineinstrs < %s | FileCheck %s --check-prefixes=CHECK,GFX8
; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s --check-prefixes=CHECK,GFX9
; RUN: wavecheck verify %s -mcpu=gfx803 --strict
; RUN: wavecheck verify %s -mcpu=gfx1030 --strict

; CHECK-LABEL: unaligned:
; CHECK-COUNT-2: _load_ushort
; CHECK-COUNT-4: ds_write_b8
define void @unaligned(ptr addrspace(1) %from, ptr addrspace(3) %to) {
  %word = load i32, ptr addrspace(1) %from, align 2
  store i32 %word, ptr addrspace(3) %to, align 1
  ret void
}

; CHECK-LABEL: neighbours:
; GFX8: s_mov_b32 m0, -1
; GFX9-NOT: m0
; CHECK: ds_read2_b32 v[{{.*}}], v0 offset0:2 offset1:3
define i32 @neighbours(ptr addrspace(3) %array) {
  %third = getelementptr i32, ptr addrspace(3) %array, i32 2
  %fourth = getelementptr i32, ptr addrspace(3) %array, i32 3
  %a = load i32, ptr addrspace(3) %third
  %b = load i32, ptr addrspace(3) %fourth
  %difference = sub i32 %a, %b
  ret i32 %difference
}

; CHECK-LABEL: offsets:
; GFX8: flat_load_dword v0, v[0:1]{{$}}
; GFX9: global_load_dword v0, v[0:1], off offset:-16
define i32 @offsets(ptr addrspace(1) %array) {
  %before = getelementptr i32, ptr addrspace(1) %array, i64 -4
  %word = load i32, ptr addrspace(1) %before
  ret i32 %word
}

; CHECK-LABEL: through_flat:
; GFX9: src_private_base
; CHECK: flat_store_dword
; CHECK: .amdhsa_user_sgpr_flat_scratch_init 1
define amdgpu_kernel void @through_flat(ptr addrspace(1) %out, i1 %locally, i32 %x) {
  %local = alloca i32, addrspace(5)
  store i32 7, ptr addrspace(5) %local
  %flat.local = addrspacecast ptr addrspace(5) %local to ptr
  %flat.out = addrspacecast ptr addrspace(1) %out to ptr
  %either = select i1 %locally, ptr %flat.local, ptr %flat.out
  store i32 %x, ptr %either
  %y = load i32, ptr addrspace(5) %local
  store i32 %y, ptr addrspace(1) %out
  ret void
}
