; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s
; RUN: wavecheck verify %s -mcpu=gfx900 --strict

; CHECK-LABEL: look_up:
; CHECK-DAG: .Lentries@rel32@lo+4
; CHECK-DAG: "a counter"@gotpcrel32@lo+4
define i16 @look_up(i1 %second) {
  %index = zext i1 %second to i32
  %entry = getelementptr { i8, ptr addrspace(4) }, ptr addrspace(4) @entries, i32 %index, i32 1
  %pointer = load ptr addrspace(4), ptr addrspace(4) %entry
  %value = load i16, ptr addrspace(4) %pointer
  store i16 %value, ptr addrspace(1) @"a counter"
  ret i16 %value
}

; CHECK: .section .rodata
; CHECK: table:
; CHECK-NEXT: .short 10
; CHECK-NEXT: .short 65535
@table = internal addrspace(4) constant [2 x i16] [i16 10, i16 -1]

; CHECK: .section .data.rel.ro
; CHECK: .Lentries:
; CHECK-NEXT: .byte 1
; CHECK-NEXT: .zero 7
; CHECK-NEXT: .quad table
; CHECK: .quad table+2
@entries = private addrspace(4) constant [2 x { i8, ptr addrspace(4) }] [
  { i8, ptr addrspace(4) } { i8 1, ptr addrspace(4) @table },
  { i8, ptr addrspace(4) } { i8 2, ptr addrspace(4) getelementptr (i16, ptr addrspace(4) @table, i32 1) }]

; CHECK: .section .bss
; CHECK: .weak "a counter"
@"a counter" = weak addrspace(1) global [4 x i16] zeroinitializer
