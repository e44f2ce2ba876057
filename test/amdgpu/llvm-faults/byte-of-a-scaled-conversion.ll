; LLVM 21 swaps the two bits that select a byte.

; RUN: wavecheck verify %s -mcpu=gfx950 --toolchain llvmlite --strict

define float @second_byte(i32 %bytes, float %scale) {
  %number = call float @llvm.amdgcn.cvt.scalef32.f32.bf8(i32 %bytes, float %scale, i32 1)
  ret float %number
}
