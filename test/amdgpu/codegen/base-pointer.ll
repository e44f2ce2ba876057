; A realigned frame reaches its stack arguments through BP. The caller's BP waits in an SGPR, a lane, or memory.
; RUN: llc -mcpu=gfx803 -verify-machineinstrs < %s | FileCheck %s
; RUN: wavecheck verify %s -mcpu=gfx803 --strict
; RUN: wavecheck verify %s -mcpu=gfx1030 --strict

; CHECK-LABEL: in_sgpr:
; CHECK: s_mov_b32 [[KEPT:s[0-9]+]], s34
; CHECK: s_mov_b32 s34, s32
; CHECK: buffer_load_dword v0, off, s[0:3], s34
; CHECK: s_mov_b32 s34, [[KEPT]]
define void @in_sgpr(ptr addrspace(5) byval(i32) %argument) {
  %slot = alloca i32, align 32, addrspace(5)
  %x = load i32, ptr addrspace(5) %argument
  store volatile i32 %x, ptr addrspace(5) %slot
  ret void
}

; The VGPR that lends its lanes is first saved in all of them.
; CHECK-LABEL: in_lane:
; CHECK: s_or_saveexec_b64 s[4:5], -1
; CHECK-NEXT: buffer_store_dword [[LANES:v[0-9]+]],
; CHECK: v_writelane_b32 [[LANES]], s34, 1
; CHECK: v_readlane_b32 s34, [[LANES]], 1
define void @in_lane(ptr addrspace(5) byval(i32) %argument) {
  %slot = alloca i32, align 32, addrspace(5)
  %x = load i32, ptr addrspace(5) %argument
  store volatile i32 %x, ptr addrspace(5) %slot
  call void asm sideeffect "", "~{s4},~{s5},~{s6},~{s7},~{s8},~{s9},~{s10},~{s11},~{s12},~{s13},~{s14},~{s15},~{s16},~{s17},~{s18},~{s19},~{s20},~{s21},~{s22},~{s23},~{s24},~{s25},~{s26},~{s27},~{s28},~{s29},~{vcc}"()
  ret void
}

; CHECK-LABEL: in_memory:
; CHECK: v_mov_b32_e32 v0, s34
; CHECK-NEXT: buffer_store_dword v0, off, s[0:3], s32 offset:40
; CHECK: v_readfirstlane_b32 s34, v0
define void @in_memory(ptr addrspace(5) byval(i32) %argument) "amdgpu-num-vgpr"="8" {
  %slot = alloca i32, align 32, addrspace(5)
  %x = load i32, ptr addrspace(5) %argument
  store volatile i32 %x, ptr addrspace(5) %slot
  call void asm sideeffect "", "~{s4},~{s5},~{s6},~{s7},~{s8},~{s9},~{s10},~{s11},~{s12},~{s13},~{s14},~{s15},~{s16},~{s17},~{s18},~{s19},~{s20},~{s21},~{s22},~{s23},~{s24},~{s25},~{s26},~{s27},~{s28},~{s29},~{vcc},~{v0},~{v1},~{v2},~{v3},~{v4},~{v5},~{v6},~{v7}"()
  ret void
}

; The offset field has 12 bits.
; CHECK-LABEL: in_far_memory:
; CHECK: v_mov_b32_e32 v0, s34
; CHECK-NEXT: v_mov_b32_e32 v1, 0x13a8
; CHECK-NEXT: buffer_store_dword v0, v1, s[0:3], s32 offen
define void @in_far_memory(ptr addrspace(5) byval([1250 x i32]) %argument) "amdgpu-num-vgpr"="8" {
  %slot = alloca i32, align 32, addrspace(5)
  %x = load i32, ptr addrspace(5) %argument
  store volatile i32 %x, ptr addrspace(5) %slot
  call void asm sideeffect "", "~{s4},~{s5},~{s6},~{s7},~{s8},~{s9},~{s10},~{s11},~{s12},~{s13},~{s14},~{s15},~{s16},~{s17},~{s18},~{s19},~{s20},~{s21},~{s22},~{s23},~{s24},~{s25},~{s26},~{s27},~{s28},~{s29},~{vcc},~{v0},~{v1},~{v2},~{v3},~{v4},~{v5},~{v6},~{v7}"()
  ret void
}

; Realignment can move the 64-byte object up by 48, so the slot of v40 is past both places.
; CHECK-LABEL: slot_avoids_object:
; CHECK: buffer_store_dword v40, off, s[0:3], s32 offset:112
define void @slot_avoids_object(<16 x i32> %x) {
  %slot = alloca <16 x i32>, align 64, addrspace(5)
  store volatile <16 x i32> %x, ptr addrspace(5) %slot
  call void asm sideeffect "", "~{v40}"()
  ret void
}
