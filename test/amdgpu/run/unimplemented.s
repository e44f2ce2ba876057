// An instruction that the interpreter lacks matters only to the wave that gets to it.
// RUN: wavecheck run %s -mcpu=gfx900 --reg s0=0
// RUN: not wavecheck run %s -mcpu=gfx900 --reg s0=1 2>&1 | FileCheck %s

s_cmp_eq_u32 s0, 0
s_cbranch_scc1 done
s_setkill 0
// CHECK: unimplemented.s:7:1: error: instruction s_setkill is not implemented
done:
s_endpgm
