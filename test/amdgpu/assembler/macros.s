// RUN: llvm-mc -triple=amdgcn -mcpu=gfx900 -I %S/Inputs --defsym FILL=7 %s | FileCheck %s

.include "clear.inc"

clear 4, 2
// CHECK: v_mov_b32_e32 v4, 7
// CHECK: v_mov_b32_e32 v5, 7

.irp first, 10, 20
  .if \first > 15
    clear \first
  .endif
.endr
// CHECK-NOT: v10
// CHECK: v_mov_b32_e32 v20, 7
