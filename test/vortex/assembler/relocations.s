# RUN: llvm-mc -triple=riscv32 -filetype=obj %s | llvm-objdump -d -r - | FileCheck %s

start:  call    outside
# CHECK:      auipc ra, 0x0
# CHECK-NEXT: R_RISCV_CALL_PLT outside
        call    start
# CHECK:      auipc ra, 0x0
# CHECK-NEXT: jalr -0x8(ra) <start>
1:      auipc   a0, %pcrel_hi(outside + 4)
        sw      a1, %pcrel_lo(1b)(a0)
# CHECK:      R_RISCV_PCREL_HI20 outside+0x4
# CHECK:      R_RISCV_PCREL_LO12_S .Ltmp0
        beqz    a0, outside
# CHECK:      bnez a0, 0x20
# CHECK-NEXT: j 0x1c
# CHECK-NEXT: R_RISCV_JAL outside
