; A conversion to i1 becomes a comparison with 1.0, although it must truncate: 1.5 gives 1.
; LLVM's own tests show it in fptoui.f16.ll, fptosi.f16.ll and fp_to_uint.f64.ll.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @whole_part {{.*}}: wrong result
; CHECK: IR returns 1, machine code returns 0
define i1 @whole_part(float %x) {
  %bit = fptoui float %x to i1
  ret i1 %bit
}
