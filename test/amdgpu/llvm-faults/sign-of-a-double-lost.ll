; The signs of doubles that are cut to halves are taken from their low words.
; LLVM's own tests show it in fcopysign.f16.ll.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @with_signs {{.*}}: wrong result
define <2 x half> @with_signs(<2 x half> inreg %magnitudes, <2 x double> inreg %signs) {
  %narrow = fptrunc <2 x double> %signs to <2 x half>
  %result = call <2 x half> @llvm.copysign.v2f16(<2 x half> %magnitudes, <2 x half> %narrow)
  ret <2 x half> %result
}

declare <2 x half> @llvm.copysign.v2f16(<2 x half>, <2 x half>)
