# RUN: not wavecheck mc -triple=riscv32 -filetype=obj %s -o %t.o 2>&1 | FileCheck %s

addi a0, a0, 2048
# CHECK: [[# @LINE - 1]]:14: error: immediate must be an integer in the range [-2048, 2047]
adddi a0, a0, 1
# CHECK: [[# @LINE - 1]]:1: error: unrecognized instruction mnemonic, did you mean: addi?
add a0, a0
# CHECK: [[# @LINE - 1]]:1: error: too few operands for instruction
fadd.s fa0, fa0, a0
# CHECK: [[# @LINE - 1]]:18: error: invalid operand for instruction
lui a0, %pcrel_hi(x)
# CHECK: [[# @LINE - 1]]:1: error: lui cannot take %pcrel_hi
here: addi a0, a0, %pcrel_lo(here)
# CHECK: [[# @LINE - 1]]:20: error: could not find corresponding %pcrel_hi
