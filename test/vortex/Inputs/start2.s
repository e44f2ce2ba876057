# A start-up file for the 2.x dialect: every thread of every warp gets an 8 KiB stack, and calls main.
        .section .init, "ax"
        .globl  _start
_start: csrr    a0, 0xfc1               # the number of warps
        la      a1, each_warp
        wspawn  a0, a1
each_warp:
        li      a0, -1
        tmc     a0
        la      gp, __global_pointer
        csrr    a0, mhartid
        slli    t0, a0, 13
        li      sp, 0xffff0000
        sub     sp, sp, t0
        call    main                    # with the thread's number in a0
        tmc     zero
