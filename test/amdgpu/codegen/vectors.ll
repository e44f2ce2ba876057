; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s
; RUN: wavecheck verify %s -mcpu=gfx900 --strict

; A variable index selects among registers, with no memory.
; CHECK-LABEL: move_element:
; CHECK: v_cndmask_b32
; CHECK: ; ScratchSize: 0
define <4 x i16> @move_element(<4 x i16> %v, i2 %from, i2 %to) {
  %element = extractelement <4 x i16> %v, i2 %from
  %moved = insertelement <4 x i16> %v, i16 %element, i2 %to
  ret <4 x i16> %moved
}

; Bytes that stay together are not taken apart.
; CHECK-LABEL: copy_bytes:
; CHECK: global_load_dwordx2 [[BYTES:v.[0-9]+:[0-9]+.]],
; CHECK-NEXT: s_waitcnt
; CHECK-NEXT: global_store_dwordx2 v[2:3], [[BYTES]], off
define void @copy_bytes(ptr addrspace(1) %from, ptr addrspace(1) %to) {
  %bytes = load <8 x i8>, ptr addrspace(1) %from
  store <8 x i8> %bytes, ptr addrspace(1) %to
  ret void
}

define { i8, <3 x i1> } @aggregate(<3 x i32> %a, { i8, [2 x <3 x i32>] } %b) {
  %inner = extractvalue { i8, [2 x <3 x i32>] } %b, 1, 1
  %mixed = shufflevector <3 x i32> %a, <3 x i32> %inner, <3 x i32> <i32 5, i32 0, i32 3>
  %less = icmp slt <3 x i32> %mixed, %a
  %bits = bitcast <3 x i1> %less to i3
  %byte = zext i3 %bits to i8
  %first = insertvalue { i8, <3 x i1> } poison, i8 %byte, 0
  %both = insertvalue { i8, <3 x i1> } %first, <3 x i1> %less, 1
  ret { i8, <3 x i1> } %both
}
