; In wave32 a comparison overwrites s4 while s5, written with it as a pair, is still to be read.

; RUN: wavecheck verify %s -mcpu=gfx1030 --toolchain llvmlite --strict
; RUN: wavecheck verify %s -mcpu=gfx1100 --toolchain llvmlite --strict

define <2 x ptr> @to_generic(<2 x ptr addrspace(3)> %local) {
  %generic = addrspacecast <2 x ptr addrspace(3)> %local to <2 x ptr>
  ret <2 x ptr> %generic
}
