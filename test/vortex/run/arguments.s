# The arguments form a C struct, and mscratch points to it.
# RUN: wavecheck run -mcpu=vortex2 %S/../Inputs/start2.s %s --warps 2 --threads 3 \
# RUN:   --arg 'f32=0.5' --arg 'x:f32[6]=iota' | FileCheck %s

# CHECK: x{{.*}} 0.0 1.0 2.5 4.5 7.0 10.0

        .globl  main
main:   csrr    t0, mscratch
        flw     fa0, 0(t0)
        lw      t0, 4(t0)
        slli    a0, a0, 2
        add     t0, t0, a0
        flw     fa1, 0(t0)
        fmul.s  fa2, fa1, fa0
        fmul.s  fa2, fa2, fa0
        fmadd.s fa1, fa2, fa1, fa1
        fsub.s  fa1, fa1, fa2           # x + x * (x - 1) / 4
        fsw     fa1, 0(t0)
        ret
