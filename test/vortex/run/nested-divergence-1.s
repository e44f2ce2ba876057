# RUN: wavecheck run -mcpu=vortex1 %s --dump | FileCheck %s
# RUN: wavecheck run -mcpu=vortex1 %s --trace | FileCheck %s --check-prefix=TRACE

# CHECK: a0 = [0x10a 0x114 0x11e*2]

# The true side runs first, and each divergent join is passed twice.
# TRACE: split t1 ; mask = 0x3
# TRACE: split t2 ; mask = 0x1
# TRACE: join ; mask = 0x2
# TRACE: join ; mask = 0x3
# TRACE: join ; mask = 0xc
# TRACE: join ; mask = 0xf

_start: li      t0, 4
        tmc     t0
        csrr    t0, 0x20
        slti    t1, t0, 2
        split   t1
        beqz    t1, 3f
        seqz    t2, t0
        split   t2
        beqz    t2, 1f
        li      a0, 10
        j       2f
1:      li      a0, 20
2:      join
        j       4f
3:      li      a0, 30
4:      join
        addi    a0, a0, 0x100
        tmc     zero
