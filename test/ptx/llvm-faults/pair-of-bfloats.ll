; LLVM 21 takes the low word of two floats for two bfloats.

; RUN: wavecheck verify %s -mcpu=sm_80 -mtriple=nvptx64 -mattr=+ptx71 --toolchain llvmlite --strict

define <2 x bfloat> @narrow(<2 x float> %pair) {
  %narrow = fptrunc <2 x float> %pair to <2 x bfloat>
  ret <2 x bfloat> %narrow
}
