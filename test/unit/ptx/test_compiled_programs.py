"""Random programs end alike whether they are interpreted, compiled, or handed back and forth."""

import platform
import random

import numpy as np
import pytest

from wavecheck.backends.jit import host, tiers
from wavecheck.backends.ptx.machine import scheduler

VARYING, UNIFORM = ["%r0", "%r1", "%r2", "%r3"], ["%r4", "%r5"]
FUEL = 7  # backward branches that a thread may take
DECLARATIONS = ".reg .pred %p<4>; .reg .b32 %r<8>, %t; .reg .b64 %rd<4>, %own; .local .align 8 .b8 stack[16];"

# `{d}` is written, and `{a}` and `{b}` are read. No thread touches another's memory.
PLAIN = [
    "add.u32 {d}, {a}, {b};",
    "xor.b32 {d}, {a}, {b};",
    "mad.lo.u32 {d}, {a}, 37, {b};",
    "add.u32 {d}, {d}, 3;",
    "mov.u32 {d}, {n};",
    "shf.l.wrap.b32 {d}, {a}, {b}, {n};",
    "add.cc.u32 {d}, {a}, {b};",
    "addc.u32 {d}, {a}, {n};",
]
STATEMENTS = [
    *PLAIN,
    "activemask.b32 %r6; add.u32 {d}, {a}, %r6;",
    "activemask.b32 %r6; shfl.sync.bfly.b32 %r6, {a}, {n}, 31, %r6; add.u32 {d}, {d}, %r6;",
    "setp.lt.u32 %p1, {a}, {b}; vote.ballot.b32 {d}, %p1;",
    "setp.lt.s32 %p1, {a}, {b}; @%p1 sub.u32 {d}, {a}, {b};",
    "st.global.u32 [%own], {a};",
    "ld.global.u32 %r6, [%own]; st.global.u32 [%own], {a}; add.u32 {d}, %r6, {b};",
    "atom.global.add.u32 {d}, [%own], {a};",
    "and.b32 %r6, {a}, 12; mov.u32 %t, stack; add.u32 %r6, %r6, %t; st.local.u32 [%r6], {b}; ld.local.u8 {d}, [%r6+1];",
    "st.local.v2.u32 [stack], {{{a}, {b}}}; ld.local.u64 %rd0, [stack]; shr.u64 %rd0, %rd0, 9; cvt.u32.u64 {d}, %rd0;",
    "cvta.local.u64 %rd0, stack; setp.lt.u32 %p1, {a}, {b}; selp.b64 %rd0, %rd0, %own, %p1;"
    " st.u32 [%rd0], {a}; ld.u16 {d}, [%rd0+2];",
    "and.b32 %r6, {a}, 0xff800001; mul.f32 {d}, %r6, 0f00000000;",  # a NaN, now and then
    "sqrt.rz.f32 {d}, {a};",  # which is not compiled
    "setp.eq.u32 %p1, {a}, {n}; @%p1 exit;",
    "bar.sync 0;",
]


def statement(rng, choices):
    """Those that keep a register the same in all lanes are common enough for it to stay so."""
    is_uniform = rng.random() < 0.3
    registers = UNIFORM if is_uniform else VARYING + UNIFORM
    d, (a, b) = rng.choice(UNIFORM if is_uniform else VARYING), rng.choices(registers, k=2)
    return rng.choice(PLAIN[:-2] if is_uniform else choices).format(d=d, a=a, b=b, n=rng.randrange(32))


def body(rng, choices):
    """Blocks that jump anywhere, so that loops overlap and have many entries."""
    count, lines = rng.randint(2, 7), ["mov.u32 %r7, 0; add.cc.u32 %r4, 1, 1; mov.u32 %r5, %ctaid.x;"]
    for index in range(count):
        lines += [f"B{index}:", *(statement(rng, choices) for _ in range(rng.randint(0, 3)))]
        target, tested = rng.randint(0, count), rng.choice(VARYING[:2] + UNIFORM)
        lines.append(f"and.b32 %r6, {tested}, {rng.choice([1, 1, 3, 6, 32])};")
        if index + 1 < count and rng.random() < 0.1:
            targets = ", ".join(f"B{rng.randint(index + 1, count)}" for _ in range(3))
            lines.append(f"T{index}: .branchtargets {targets}; min.u32 %r6, %r6, 2; brx.idx %r6, T{index};")
            continue
        lines.append(f"setp.{rng.choice(['eq', 'ne'])}.u32 %p0, %r6, 0;")
        if target <= index:
            lines.append(f"add.u32 %r7, %r7, 1; setp.lt.and.u32 %p0, %r7, {FUEL}, %p0;")
        lines.append(f"@%p0 bra B{target};")
    return "\n".join([*lines, f"B{count}:"])


def program(seed):
    """Each thread has eight words: one to work on, and its registers at the end."""
    rng = random.Random(seed)
    choices = rng.sample(STATEMENTS, 8)
    calls = ["call ({d}), f, ({a}, {b}, %own);"] * rng.choice([0, 2])
    stores = "".join(f"st.global.u32 [%own+{4 + 4 * index}], %r{index};" for index in range(6))
    return f""".version 8.5\n.target sm_90\n.address_size 64
        .func (.reg .b32 %y) f(.reg .b32 %a, .reg .b32 %b, .reg .b64 %c) {{ {DECLARATIONS}
            mov.b32 %r0, %a; mov.b32 %r1, %b; mov.b32 %r2, 1; mov.b32 %r3, 2; mov.b64 %own, %c;
            {body(rng, choices)} add.u32 %y, %r0, %r4; ret; }}
        .entry k(.param .u64 out) {{ {DECLARATIONS}
            mov.u32 %r1, %tid.x; mov.u32 %r0, %ctaid.x; mov.u32 %r2, %ntid.x; mad.lo.u32 %r2, %r0, %r2, %r1;
            ld.param.u64 %own, [out]; mad.wide.u32 %own, %r2, 32, %own; mul.hi.u32 %r0, %r2, 0x9e3779b9;
            {body(rng, choices + calls)} {stores} }}"""


@pytest.mark.parametrize("seed", range(12))
def test_random_programs(both, monkeypatch, seed):
    grid, block = [(3, 40), (1, 70), (2, 64), (5, 1)][seed % 4]
    monkeypatch.setattr(scheduler, "_FEW_LANES", 0)  # so that even these few threads are compacted
    if seed % 6 == 5 and platform.machine() == "x86_64":  # with no FMA, no halves, and no vectors past 128 bits
        monkeypatch.setattr(host, "this_host", lambda: host.Host("x86-64", ""))
    monkeypatch.setattr(tiers, "MOST_LOSS", 1e9)
    both(program(seed), [np.zeros((grid * block, 8), np.uint32)], grid, block, late=True, unwritten=False)
