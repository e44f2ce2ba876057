; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s
; RUN: wavecheck verify %s -mcpu=gfx900 --strict

; CHECK-LABEL: short_copy:
; CHECK-NOT: s_cbranch
; CHECK: global_store_dwordx4
; CHECK: global_store_short
; CHECK: global_store_byte
define void @short_copy(ptr addrspace(1) noalias %to, ptr addrspace(1) noalias %from) {
  call void @llvm.memcpy.p1.p1.i32(ptr addrspace(1) align 4 %to, ptr addrspace(1) align 4 %from, i32 19, i1 false)
  ret void
}

; CHECK-LABEL: long_fill:
; CHECK: ds_write_b128
; CHECK: s_cbranch_scc
; CHECK: ds_write_b32
define void @long_fill(ptr addrspace(3) %to, i8 %byte) {
  call void @llvm.memset.p3.i32(ptr addrspace(3) align 16 %to, i8 %byte, i32 164, i1 false)
  ret void
}

define void @overlapping(ptr addrspace(1) %from, i3 %distance, i4 %count) {
  %to = getelementptr i8, ptr addrspace(1) %from, i3 %distance
  %size = zext i4 %count to i64
  call void @llvm.memmove.p1.p1.i64(ptr addrspace(1) %to, ptr addrspace(1) %from, i64 %size, i1 false)
  ret void
}
