; The instruction writes one byte, but its destination is not tied to the operand that holds the other three.
; LLVM's own tests show it in llvm.amdgcn.cvt.scalef32.sr.pk.gfx950.ll.

; RUN: not wavecheck verify %s -mcpu=gfx950 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @second_byte {{.*}}: wrong result
define i32 @second_byte(i32 %old, <2 x float> %values, i32 %seed, float %scale) {
  %new = call i32 @llvm.amdgcn.cvt.scalef32.sr.pk.fp4.f32(i32 %old, <2 x float> %values, i32 %seed, float %scale, i32 1)
  ret i32 %new
}
