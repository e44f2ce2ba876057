; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 < %s
; RUN: opt -S %s | llc -march=amdgcn -mcpu gfx1030 -O0 -stop-after=finalize-isel -o -
; RUN: llc -mtriple=r600 -mcpu=cypress < %s
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -filetype=obj -o %t %s
; RUN: not llc -mtriple=amdgcn -mcpu=gfx803 -no-such-flag < %s
define i32 @mask(i32 %a) {
  %masked = and i32 %a, 12
  ret i32 %masked
}
