# RUN: wavecheck run -mcpu=vortex2 %s --dump | FileCheck %s

# CHECK: a0 = [0x7 ?*3]
# CHECK: a1 = [0x8 ?*3]

_start: la      tp, __tdata_start
        lui     t0, %tprel_hi(second)
        add     t0, t0, tp, %tprel_add(second)
        lw      a0, %tprel_lo(second)(t0)
        la.tls.ie a1, zeroed
        tmc     zero

        .section .tbss, "awT", @nobits
zeroed: .zero   4
        .section .tdata, "awT"
        .word   6
second: .word   7
