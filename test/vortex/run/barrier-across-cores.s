# Each core leaves its number in its own local memory and in shared memory. Core 1 is slow.
# RUN: wavecheck run -mcpu=vortex2 %s --cores 2 --dump | FileCheck %s

# CHECK-LABEL: core 0, warp 0:
# CHECK:         a0 = [0xb ?*3]
# CHECK:       core 0, local memory:
# CHECK-NEXT:    local[0x0:0x3] = 0xa
# CHECK:       core 1, local memory:
# CHECK-NEXT:    local[0x0:0x3] = 0xb

_start: csrr    s0, 0xcc2
        slli    t0, s0, 5
1:      addi    t0, t0, -1
        bgez    t0, 1b
        addi    s0, s0, 10
        csrr    t0, 0xfc3
        sw      s0, 0(t0)
        sw      s0, last, t0
        li      t0, 0x80000000
        li      t1, 2
        bar     t0, t1
        lw      a0, last
        tmc     zero

        .data
last:   .word   0
