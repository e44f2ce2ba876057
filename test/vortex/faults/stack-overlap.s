# The start-up file gives each thread 4096 bytes. Four frames of 1024 fit, and a fifth does not.
# RUN: sed 's/DEPTH$/4/' %s | wavecheck run -mcpu=vortex1 %S/../Inputs/start1.s -
# RUN: sed 's/DEPTH$/5/' %s | not wavecheck run -mcpu=vortex1 %S/../Inputs/start1.s - 2>&1 | FileCheck %s

        .globl  main
main:   li      a0, DEPTH
deeper: addi    sp, sp, -1024
# CHECK:      <stdin>:[[# @LINE - 1]]:9: error: out-of-bounds access: the stack of thread 0 grows into the stack of warp 0, thread 1:
# CHECK-SAME: it takes 5120 bytes from 0x6ffff000 down, and has room for 4096
# CHECK-NEXT: in warp 0, thread 0
        sw      ra, 0(sp)
        addi    a0, a0, -1
        beqz    a0, 1f
        call    deeper
1:      lw      ra, 0(sp)
        addi    sp, sp, 1024
        ret
