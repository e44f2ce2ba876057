# pred drops each thread as it finishes, and brings all back after the last.
# RUN: wavecheck run -mcpu=vortex2 %s --dump | FileCheck %s

# CHECK: a0 = [0x101 0x103 0x106 0x10a]

_start: li      t0, -1
        tmc     t0
        csrr    s0, 0xcc4
        csrr    t0, 0xcc0
        addi    t0, t0, 1
        li      a0, 0
1:      add     a0, a0, t0
        addi    t0, t0, -1
        snez    t1, t0
        pred    t1, s0
        bnez    t1, 1b
        addi    a0, a0, 0x100
        tmc     zero
