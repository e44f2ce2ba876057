// RUN: wavecheck run %s -mcpu=gfx900 --trace | FileCheck %s

s_add_u32 s0, -1, 1
// CHECK: s0 = 0x0, scc = 1
s_addc_u32 s1, 1, 1
// CHECK-NEXT: s1 = 0x3, scc = 0
s_add_i32 s2, 0x7fffffff, 1
// CHECK-NEXT: s2 = 0x80000000, scc = 1
s_mul_i32 s3, s1, s1
// CHECK-NEXT: ; s3 = 0x9{{$}}
s_bfe_i32 s4, s2, 0x4001c
// CHECK-NEXT: s4 = 0xfffffff8, scc = 1
s_cmpk_eq_u32 s4, 0xfff8
// CHECK-NEXT: scc = 0
s_cmpk_eq_i32 s4, 0xfff8
// CHECK-NEXT: scc = 1
s_mov_b64 exec, 15
s_andn2_saveexec_b64 s[6:7], 63
// CHECK: s6 = 0xf, s7 = 0x0, exec_lo = 0x30, scc = 1
s_endpgm
