; An element that is out of range is poison, and its neighbour is not. The code packs both without masking.
; LLVM's own tests show it in fptoui.f16.ll.

; RUN: not wavecheck verify %s -mcpu=gfx700 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @convert {{.*}}: wrong value in memory
define void @convert(ptr addrspace(1) %out, <2 x float> %numbers) {
  %whole = fptoui <2 x float> %numbers to <2 x i16>
  store <2 x i16> %whole, ptr addrspace(1) %out
  ret void
}
