; A `byval` copy lies at a fixed offset from SP, so a caller aligns SP for it.
; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s
; RUN: wavecheck verify %s -mcpu=gfx900 --strict

define i32 @misalignment(ptr addrspace(5) byval(i32) align 4 %small, ptr addrspace(5) byval(i32) align 256 %large) {
  %value = load i32, ptr addrspace(5) %large
  %address = ptrtoint ptr addrspace(5) %large to i32
  %low = and i32 %address, 255
  %sum = add i32 %value, %low
  ret i32 %sum
}

; CHECK-LABEL: {{^}}from_function:
; CHECK: s_and_b32 s32, s32, 0xffffc000
; CHECK: buffer_store_dword v{{[0-9]+}}, off, s[0:3], s32 offset:256
; CHECK: s_mov_b32 s32, s33
define i32 @from_function(i32 %x) {
  %mine = alloca i32, addrspace(5)
  store i32 %x, ptr addrspace(5) %mine
  %y = call i32 @misalignment(ptr addrspace(5) byval(i32) align 4 %mine, ptr addrspace(5) byval(i32) align 256 %mine)
  ret i32 %y
}

; CHECK-LABEL: {{^}}from_kernel:
; CHECK: s_movk_i32 s32, 0x4000
define amdgpu_kernel void @from_kernel(ptr addrspace(1) %out, i32 %x) {
  %mine = alloca i32, addrspace(5)
  store i32 %x, ptr addrspace(5) %mine
  %y = call i32 @misalignment(ptr addrspace(5) byval(i32) align 4 %mine, ptr addrspace(5) byval(i32) align 256 %mine)
  store i32 %y, ptr addrspace(1) %out
  ret void
}
