; Arguments after the first 32 words, `byval` copies and results of more than 32 words go through the stack.
; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s
; RUN: wavecheck verify %s -mcpu=gfx900 --strict

declare void @takes_many(<32 x i32>, i64)
declare void @takes_copy(ptr addrspace(5) byval([3 x i32]) align 4)

; CHECK-LABEL: forward:
; CHECK-DAG: buffer_load_dword [[HIGH:v[0-9]+]], off, s[0:3], s33 offset:4{{$}}
; CHECK-DAG: buffer_store_dword [[HIGH]], off, s[0:3], s32 offset:4{{$}}
; CHECK: s_swappc_b64
define void @forward(<32 x i32> %many, i64 %more) {
  call void @takes_many(<32 x i32> %many, i64 %more)
  ret void
}

; CHECK-LABEL: copy:
; CHECK: buffer_store_dword v{{[0-9]+}}, off, s[0:3], s32 offset:8{{$}}
; CHECK: s_swappc_b64
define void @copy(ptr addrspace(5) byval([3 x i32]) align 4 %mine) {
  call void @takes_copy(ptr addrspace(5) byval([3 x i32]) align 4 %mine)
  ret void
}

; CHECK-LABEL: {{^}}large:
; CHECK: buffer_store_dword v1, v0, s[0:3], 0 offen offset:128
define internal [33 x i32] @large(i32 %x) {
  %result = insertvalue [33 x i32] zeroinitializer, i32 %x, 32
  ret [33 x i32] %result
}

define i32 @last_of_large(i32 %x) {
  %all = call [33 x i32] @large(i32 %x)
  %last = extractvalue [33 x i32] %all, 32
  ret i32 %last
}
