# RUN: wavecheck run -mcpu=vortex2 %s --dump | FileCheck %s
# RUN: wavecheck run -mcpu=vortex2 %s --trace | FileCheck %s --check-prefix=TRACE

# CHECK: a0 = [0x10a 0x114 0x11e 0x114]

# The larger side runs first, and a token is the depth before its split.
# TRACE: split s0, t1 ; s0 = 0x0, mask = 0xe
# TRACE: split.n s1, t0 ; s1 = [? 0x1*3], mask = 0xa
# TRACE: join s1 ; mask = 0x4
# TRACE: join s1 ; mask = 0xe
# TRACE: join s0 ; mask = 0x1
# TRACE: join s0 ; mask = 0xf

_start: li      t0, -1
        tmc     t0
        csrr    t0, 0xcc0
        seqz    t1, t0
        split   s0, t1
        bnez    t1, 3f
        split.n s1, t0                  # only bit 0 counts
        andi    t2, t0, 1
        beqz    t2, 1f
        li      a0, 20
        j       2f
1:      li      a0, 30
2:      join    s1
        j       4f
3:      li      a0, 10
4:      join    s0
        addi    a0, a0, 0x100
        tmc     zero
