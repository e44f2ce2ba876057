# A tree of sums across four warps. Later warps dawdle, so the total is right only if the barriers hold.
# RUN: llvm-mc -triple=riscv32 -mcpu=vortex1 -filetype=obj --defsym OLD=1 %s -o %t.1.o
# RUN: wavecheck run -mcpu=vortex1 %S/../Inputs/start1.s %t.1.o --dump | FileCheck %s
# RUN: wavecheck run -mcpu=vortex2 %S/../Inputs/start2.s %s --dump | FileCheck %s
# REQUIRES: builtin

# CHECK: total[0x0:0x3] = 0x88

        .macro  all_warps_meet
        li      t0, 4
        .ifdef  OLD
        barrier zero, t0
        .else
        bar     zero, t0
        .endif
        .endm

        .globl  main
main:   andi    t0, a0, -4
1:      addi    t0, t0, -1
        bgez    t0, 1b
        la      s0, partial
        slli    s1, a0, 2
        add     s1, s1, s0
        addi    t1, a0, 1
        sw      t1, 0(s1)
        li      s2, 8
2:      all_warps_meet
        xor     t1, a0, s2              # each thread adds its partner's sum to its own
        slli    t1, t1, 2
        add     t1, t1, s0
        lw      t1, 0(t1)
        lw      t2, 0(s1)
        add     t1, t1, t2
        all_warps_meet
        sw      t1, 0(s1)
        srli    s2, s2, 1
        bnez    s2, 2b
        sw      t1, total, t0
        ret

        .bss
partial: .zero  64
total:  .zero   4
