; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 < %s | FileCheck %s

; CHECK-LABEL: mask:
; CHECK: v_and_b32
; CHECK-NXET: s_setpc_b64
define i32 @mask(i32 %a) {
  %masked = and i32 %a, 12
  ret i32 %masked
}
