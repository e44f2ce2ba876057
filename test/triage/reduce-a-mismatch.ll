; LLVM 22 cuts the quotient of sign-extended operands to their width. The rest is there to be removed.

; RUN: wavecheck reduce %s -mcpu=gfx900 --toolchain llvmlite -o %t.ll
; RUN: FileCheck %s < %t.ll
; RUN: not wavecheck verify %t.ll --toolchain llvmlite | FileCheck %s --check-prefix=AGAIN

; CHECK: LLVM 22 miscompiles @buried: wrong result
; CHECK: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 <
; CHECK-NOT: @lookup
; CHECK: define i32 @buried(i16 %{{[a-z]+}}, i16 %{{[a-z]+}}) {
; CHECK-NEXT: sext i16
; CHECK-NEXT: sext i16
; CHECK-NEXT: = sdiv i32
; CHECK-NEXT: ret i32
; CHECK-NEXT: }
; CHECK-NOT: attributes
; CHECK: IR returns 0x00008000 (32768), machine code returns 0xffff8000 (-32768)

; AGAIN: mismatch in @buried

; RUN: not wavecheck reduce %s -mcpu=gfx900 --function=lookup --toolchain llvmlite -o %t.none 2>&1 \
; RUN:   | FileCheck %s --check-prefix=NONE
; NONE: error: LLVM 22 shows no fault to keep (verified)

; RUN: not wavecheck reduce %t.ll --toolchain llvmlite -o %t.ll 2>&1 | FileCheck %s --check-prefix=SAME
; SAME: error: -o would overwrite this input

define i32 @lookup(i32 %0) #0 {
  %2 = shl i32 %0, 3
  ret i32 %2
}

define i32 @buried(i16 %a, i16 %b, i32 %way) #0 {
  %odd = trunc i32 %way to i1
  br i1 %odd, label %divide, label %done

divide:
  %x = sext i16 %a to i32
  %y = sext i16 %b to i32
  %quotient = sdiv i32 %x, %y
  %mixed = xor i32 %quotient, %way
  br label %done

done:
  %merged = phi i32 [ %mixed, %divide ], [ 7, %0 ]
  %sum = add i32 %merged, %way
  ret i32 %sum
}

attributes #0 = { nounwind }
