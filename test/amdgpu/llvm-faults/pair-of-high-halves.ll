; LLVM 21 joins the high halves of two registers with a v_bfi_b32 that takes a low one.

; RUN: wavecheck verify %s -mcpu=gfx1100 -mattr=+real-true16 --toolchain llvmlite --strict

define <2 x half> @odd_elements(ptr addrspace(1) %in) {
  %four = load <4 x half>, ptr addrspace(1) %in
  %odd = shufflevector <4 x half> %four, <4 x half> poison, <2 x i32> <i32 1, i32 3>
  ret <2 x half> %odd
}
