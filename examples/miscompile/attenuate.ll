; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 < %s | FileCheck %s
; REQUIRES: llvm

; The operands have 16 bits, so LLVM divides them as floats. The CHECK lines see that it does.
; They cannot see that the last instruction cuts the quotient to 16 bits as well: -32768 / -1 needs 17.

; CHECK-LABEL: attenuate:
; CHECK: v_rcp_iflag_f32
; CHECK: v_trunc_f32
; CHECK: v_cvt_i32_f32
; CHECK: s_setpc_b64
define i32 @attenuate(i16 %sample, i16 %factor) {
  %wide.sample = sext i16 %sample to i32
  %wide.factor = sext i16 %factor to i32
  %quotient = sdiv i32 %wide.sample, %wide.factor
  ret i32 %quotient
}
