# A start-up file for the 2020 dialect: every thread of every warp gets a 4 KiB stack, and calls main.
        .section .init, "ax"
        .globl  _start
_start: li      a0, 4
        la      a1, each_warp
        wspawn  a0, a1
each_warp:
        li      a0, 4
        tmc     a0
        la      gp, __global_pointer$
        csrr    t0, 0x22                # the warp, among those of all cores
        csrr    t1, 0x20                # the thread
        slli    t0, t0, 2
        add     a0, t0, t1
        slli    t0, a0, 12
        la      sp, __stack_top
        sub     sp, sp, t0
        call    main                    # with the thread's number in a0
        tmc     zero
