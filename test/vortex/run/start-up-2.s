# RUN: wavecheck run -mcpu=vortex2 %S/../Inputs/start2.s %s --dump --warps 2 --threads 32 | FileCheck %s

# CHECK-LABEL: warp 1:
# CHECK:         sp = 0xfffb0000 - 8192*lane
# CHECK:         a0 = 0x20 + 1*lane
# CHECK-NEXT:    a1 = 0xffffffff
# CHECK-NEXT:    a2 = 0x20
# CHECK-NEXT:    a3 = 0xffff0000
# CHECK-NOT:   warp 2

        .globl  main
main:   csrr    a1, 0xcc4               # the thread mask
        csrr    a2, 0xfc0               # threads in a warp
        csrr    a3, 0xfc3               # local memory
        ret
