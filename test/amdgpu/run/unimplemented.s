// An instruction that the interpreter lacks matters only to the wave that gets to it.
// RUN: wavecheck run %s -mcpu=gfx900 --reg s0=0
// RUN: not wavecheck run %s -mcpu=gfx900 --reg s0=1 2>&1 | FileCheck %s

s_cmp_eq_u32 s0, 0
s_cbranch_scc1 done
tbuffer_load_format_x v0, off, s[0:3], 0
// CHECK: unimplemented.s:7:1: error: instruction tbuffer_load_format_x is not implemented
done:
s_endpgm
