; An object that needs more alignment than the stack has moves FP up. SP and FP count the bytes of a whole wave.
; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s --check-prefixes=CHECK,WAVE64
; RUN: llc -mcpu=gfx1030 -verify-machineinstrs < %s | FileCheck %s --check-prefixes=CHECK,WAVE32
; RUN: wavecheck verify %s -mcpu=gfx803 --strict
; RUN: wavecheck verify %s -mcpu=gfx1030 --strict

; CHECK-LABEL: over_aligned:
; WAVE64: s_add_u32 [[SUM:s[0-9]+]], s32, 0xfc0
; WAVE64: s_and_b32 s33, [[SUM]], 0xfffff000
; WAVE32: s_add_u32 [[SUM:s[0-9]+]], s32, 0x7e0
; WAVE32: s_and_b32 s33, [[SUM]], 0xfffff800
; CHECK: buffer_store_dword v0, off, s[0:3], s33
; CHECK: ; ScratchSize: 128
define void @over_aligned(i32 %x) {
  %slot = alloca i32, align 64, addrspace(5)
  store volatile i32 %x, ptr addrspace(5) %slot
  ret void
}

; CHECK-LABEL: forced:
; CHECK: s_and_b32 s33,
; CHECK: ; ScratchSize: 24
define void @forced(i32 %x) "stackrealign" {
  %slot = alloca i32, align 8, addrspace(5)
  store volatile i32 %x, ptr addrspace(5) %slot
  ret void
}

; CHECK-LABEL: own_stack_alignment:
; CHECK: s_and_b32 s33,
define void @own_stack_alignment(i32 %x) alignstack(4) {
  %slot = alloca i32, align 16, addrspace(5)
  store volatile i32 %x, ptr addrspace(5) %slot
  ret void
}

; CHECK-LABEL: forbidden:
; CHECK-NOT: s33
; CHECK: ; ScratchSize: 16
define void @forbidden(i32 %x) "no-realign-stack" {
  %slot = alloca i32, align 64, addrspace(5)
  store volatile i32 %x, ptr addrspace(5) %slot
  ret void
}

; CHECK-LABEL: frame_pointer:
; CHECK: s_mov_b32 [[KEPT:s[0-9]+]], s33
; CHECK: s_mov_b32 s33, s32
; CHECK: buffer_store_dword v0, off, s[0:3], s33 offset:4
; CHECK: s_mov_b32 s33, [[KEPT]]
define void @frame_pointer(i32 %x) "frame-pointer"="all" {
  %slot = alloca i32, addrspace(5)
  store volatile i32 %x, ptr addrspace(5) %slot
  ret void
}
