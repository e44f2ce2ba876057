; Loads start early, and each use waits only for its own.
; RUN: llc -mcpu=gfx803 -verify-machineinstrs < %s | FileCheck %s --check-prefix=FLAT
; RUN: llc -mcpu=gfx1030 -verify-machineinstrs < %s | FileCheck %s
; RUN: llc -mcpu=gfx1030 -O0 < %s | FileCheck %s --check-prefix=UNSCHEDULED
; RUN: wavecheck verify %s -mcpu=gfx1030 --strict

; CHECK-LABEL: two_loads:
; CHECK: global_load_dword
; CHECK-NEXT: global_load_dword
; CHECK-NEXT: s_waitcnt vmcnt(1)
; CHECK-NEXT: v_mul_lo_u32
; CHECK-NEXT: s_waitcnt vmcnt(0)

; Flat loads may finish in any order.
; FLAT-LABEL: two_loads:
; FLAT: flat_load_dword
; FLAT-NOT: vmcnt(1)
; FLAT: s_setpc_b64

; UNSCHEDULED-LABEL: two_loads:
; UNSCHEDULED: global_load_dword
; UNSCHEDULED: v_mul_lo_u32
; UNSCHEDULED: global_load_dword
define i32 @two_loads(ptr addrspace(1) %p, ptr addrspace(1) %q) {
  %a = load i32, ptr addrspace(1) %p
  %square = mul i32 %a, %a
  %b = load i32, ptr addrspace(1) %q
  %result = sub i32 %square, %b
  ret i32 %result
}
