# RUN: wavecheck mc -triple=riscv32 -mcpu=vortex1 -show-encoding --defsym OLD=1 %s | FileCheck %s --check-prefix=OLD
# RUN: wavecheck mc -triple=riscv32 -mcpu=vortex2 -show-encoding %s | FileCheck %s --check-prefix=NEW
# RUN: wavecheck mc -mcpu=vortex2 -filetype=obj %s | wavecheck objdump -d - | FileCheck %s --check-prefix=DUMP
# RUN: not wavecheck mc -triple=riscv32 %s 2>&1 | FileCheck %s --check-prefix=PLAIN

tmc a0
# OLD:   tmc a0 # encoding: [0x6b,0x00,0x05,0x00]
# NEW:   tmc a0 # encoding: [0x0b,0x00,0x05,0x00]
# PLAIN: error: 'tmc' needs -mcpu=vortex1 or -mcpu=vortex2

.ifdef OLD
split a0                # OLD: split a0 # encoding: [0x6b,0x20,0x05,0x00]
join                    # OLD: join # encoding: [0x6b,0x30,0x00,0x00]
barrier a0, a1          # OLD: barrier a0, a1 # encoding: [0x6b,0x40,0xb5,0x00]
.else
vx_split_n a0, a0       # NEW: split.n a0, a0 # encoding: [0x0b,0x25,0x15,0x00]
pred.n a0, a1           # NEW: pred.n a0, a1 # encoding: [0x8b,0x50,0xb5,0x00]
vote.all a0, a0         # NEW: vote.all a0, a0 # encoding: [0x0b,0x05,0x05,0x02]
shfl.up a0, a0, a1      # NEW: shfl.up a0, a0, a1 # encoding: [0x0b,0x45,0xb5,0x02]
.endif

# Vortex's own sources spell them as numbers.
.word 0x00b5106b                # DUMP: 00b5106b wspawn a0, a1
.insn r 0x0b, 4, 0, x0, a0, a1  # DUMP: 00b5400b bar a0, a1
