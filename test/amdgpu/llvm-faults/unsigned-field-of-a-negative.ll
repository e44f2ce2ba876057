; An unsigned field at offset 0 is taken for its source when that has enough sign bits, though they may be ones.
; The CHECK lines of LLVM's llvm.amdgcn.ubfe.ll expect -1 for the lowest bit of -1.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @low_bits {{.*}}: wrong result
define i32 @low_bits(i16 %x) {
  %wide = sext i16 %x to i32
  %field = call i32 @llvm.amdgcn.ubfe.i32(i32 %wide, i32 0, i32 20)
  ret i32 %field
}

; CHECK: mismatch in @constant {{.*}}: wrong result
; CHECK: IR returns 0x0000000f (15), machine code returns 0xffffffff
define i32 @constant() {
  %field = call i32 @llvm.amdgcn.ubfe.i32(i32 -1, i32 0, i32 4)
  ret i32 %field
}

declare i32 @llvm.amdgcn.ubfe.i32(i32, i32, i32)
