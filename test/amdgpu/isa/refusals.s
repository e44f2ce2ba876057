// RUN: not llvm-mc -triple=amdgcn -mcpu=gfx90a %s 2>&1 | FileCheck %s

v_add_f32_e64 v0, s0, s1
// CHECK: :3:23: error: invalid operand (violates constant bus restrictions)
v_fma_f32 v0, 0x1234, v1, v2
// CHECK: :5:15: error: literal operands are not supported
s_add_u32 s0, 0x1234, 0x4321
// CHECK: :7:23: error: only one unique literal operand is allowed
s_mov_b64 s[1:2], 0
// CHECK: :9:11: error: invalid register alignment
v_mov_b32 v256, 0
// CHECK: :11:11: error: register index is out of range
global_load_dword v0, v[0:1], off offset:4096
// CHECK: :13:35: error: expected a 13-bit signed offset
s_waitcnt vmcnt(64)
// CHECK: :15:17: error: too large value for vmcnt
v_add_f32 v0, v1
// CHECK: :17:1: error: too few operands for instruction
s_clause 1
// CHECK: :19:1: error: instruction not supported on this GPU
s_endpmg
// CHECK: :21:1: error: invalid instruction, did you mean: s_endpgm
