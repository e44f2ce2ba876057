# RUN: wavecheck run -mcpu=vortex1 %S/../Inputs/start1.s %s --dump | FileCheck %s
# RUN: wavecheck run -mcpu=vortex2 %S/../Inputs/start2.s %s --dump | FileCheck %s
# RUN: llvm-mc -triple=riscv32 -filetype=obj %s -o %t.o
# RUN: wavecheck run -mcpu=vortex2 %S/../Inputs/start2.s %t.o --dump --warps 1 --threads 16 | FileCheck %s

# CHECK-LABEL: variables:
# CHECK-NEXT:    sums[0x0:0x1f] = 0x100 0x111 0x122 0x133 0x144 0x155 0x166 0x177
# CHECK-NEXT:    sums[0x20:0x3f] = 0x188 0x199 0x1aa 0x1bb 0x1cc 0x1dd 0x1ee 0x1ff

        .globl  main
main:   slli    a0, a0, 2
        la      t0, left
        add     t0, t0, a0
        lw      t1, 0(t0)
        lw      t2, 64(t0)
        add     t1, t1, t2
        lui     t0, %hi(sums)
        add     t0, t0, a0
        sw      t1, %lo(sums)(t0)
        ret

        .section .rodata
left:   .word   0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
right:  .rept   16
        .word   0x100 + 4 * (. - right)
        .endr
        .bss
sums:   .zero   64
