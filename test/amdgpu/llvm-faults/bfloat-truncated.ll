; On gfx6 and gfx7 a bfloat result is the high half of the float, with no rounding.
; LLVM's own tests show it in global-atomicrmw-fsub.ll.

; RUN: not wavecheck verify %s -mcpu=gfx700 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @difference {{.*}}: wrong result
define i16 @difference(bfloat %x, bfloat %y) {
  %difference = fsub bfloat %x, %y
  %bits = bitcast bfloat %difference to i16
  ret i16 %bits
}
