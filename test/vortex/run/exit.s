# A program that defines no `exit` gets its dialect's. Only 2.x has a status.
# RUN: wavecheck run -mcpu=vortex1 %s 2>&1 | count 0
# RUN: not wavecheck run -mcpu=vortex2 %s 2>&1 | FileCheck %s

# CHECK: error: the program ended with status -3

_start: li      a0, -3
        call    exit
        unimp
