# RUN: wavecheck run -mcpu=vortex1 %S/../Inputs/start1.s %s --dump | FileCheck %s
# RUN: wavecheck run -mcpu=vortex1 %S/../Inputs/start1.s %s --dump --cores 2 | FileCheck %s --check-prefix=CORES

# CHECK-LABEL: warp 0:
# CHECK:         sp = [0x6ffff000 0x6fffe000 0x6fffd000 0x6fffc000]
# CHECK-NEXT:    gp = [[GP:0x8000[0-9a-f]+]]
# CHECK:       warp 3:
# CHECK:         sp = [0x6fff3000 0x6fff2000 0x6fff1000 0x6fff0000]
# CHECK-NEXT:    gp = [[GP]]
# CHECK:         a0 = [0xc 0xd 0xe 0xf]

# CORES-LABEL: core 1, warp 3:
# CORES:         a0 = [0x1c 0x1d 0x1e 0x1f]

        .globl  main
main:   ret
