# RUN: wavecheck run -mcpu=vortex2 %s --threads 8 --dump | FileCheck %s

_start: li      t0, -1
        tmc     t0
        csrr    t0, 0xcc0
        addi    t1, t0, 0x10
        li      t2, 1 | 7 << 6
        shfl.up a0, t1, t2
# CHECK: a0 = [0x10*2 0x11 0x12 0x13 0x14 0x15 0x16]
        li      t2, 2 | 3 << 6 | 4 << 12        # in segments of four
        shfl.down a1, t1, t2
# CHECK: a1 = [0x12 0x13 0x12 0x13 0x16 0x17 0x16 0x17]
        shfl.bfly a2, t1, t2
# CHECK: a2 = [0x12 0x13 0x10 0x11 0x16 0x17 0x14 0x15]
        shfl.idx a3, t1, t2
# CHECK: a3 = [0x12*4 0x16*4]
        vote.ballot a4, t0
# CHECK: a4 = 0xaa
        vote.all a5, t0
# CHECK: a5 = 0x0
        vote.any a6, t0
# CHECK: a6 = 0x1
        li      t2, 0x05                # only the active threads vote
        tmc     t2
        vote.uni a7, t0
# CHECK: a7 = [0x1 ? 0x1 ?*5]
        czero.eqz s2, t1, t0
# CHECK: s2 = [0x0 ? 0x12 ?*5]
        czero.nez s3, t1, t0
# CHECK: s3 = [0x10 ? 0x0 ?*5]
        tmc     zero
