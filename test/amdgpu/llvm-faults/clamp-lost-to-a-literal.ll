; On gfx8, a saturating add of a literal gets the short encoding, which has no clamp bit.

; RUN: not wavecheck verify %s -mcpu=gfx803 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @saturate {{.*}}: wrong result
; CHECK: IR returns 0xffffffff
; CHECK: v_add_u32_e32 v0, vcc, 0x3e8, v0
define i32 @saturate(i32 %x) {
  %sum = call i32 @llvm.uadd.sat.i32(i32 %x, i32 1000)
  ret i32 %sum
}

declare i32 @llvm.uadd.sat.i32(i32, i32)
