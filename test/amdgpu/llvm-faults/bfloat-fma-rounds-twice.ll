; A bfloat result is made in float and then rounded again, although it must round once.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; The product is halfway between two bfloats, so the tiny addend decides.
; So is one for NVPTX before sm_80, and a half on gfx6 and gfx7. LLVM's own tests show it in llvm.fma.f16.ll.
; CHECK: mismatch in @near_tie {{.*}}: wrong result
; CHECK: IR returns 0x3fc1 {{.*}}, machine code returns 0x3fc2
define bfloat @near_tie(i1 %choose) {
  %x = select i1 %choose, bfloat 0xR3FC0, bfloat 0xR0000
  %sum = call bfloat @llvm.fma.bf16(bfloat %x, bfloat 0xR3F81, bfloat 0xRA000)
  ret bfloat %sum
}

; CHECK: mismatch in @from_integer {{.*}}: wrong result
define bfloat @from_integer(i32 %x) {
  %near_tie = or i32 %x, 8388607
  %number = uitofp i32 %near_tie to bfloat
  ret bfloat %number
}

declare bfloat @llvm.fma.bf16(bfloat, bfloat, bfloat)
