"""Random control flow, run by all threads together, against each thread run alone."""

import operator
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wavecheck.backends.ptx.machine import scheduler
from wavecheck.backends.simt.faults import Fault

MASK = 0xFFFF_FFFF
OPERATIONS = {"add.u32": operator.add, "xor.b32": operator.xor, "mul.lo.u32": operator.mul}
REGISTERS = 5
FUEL = 9  # backward branches that a thread may take


def random_function(rng, callees):
    """Blocks that jump anywhere, so that loops overlap and have many entries."""
    count, blocks = rng.randint(2, 9), []
    for _ in range(count):
        steps = []
        for _ in range(rng.randint(0, 4)):
            kind = rng.choice([*OPERATIONS, "add.u32", "mov", "spill", *callees])
            steps.append((kind, *(rng.randrange(REGISTERS) for _ in range(3))))
        blocks.append(
            (
                steps,
                rng.randrange(REGISTERS),
                rng.choice([1, 1, 3, 6, 15, 32, 63]),
                rng.random() < 0.5,
                rng.randint(0, count),
            )
        )
    return blocks


def as_ptx(blocks):
    lines = [".local .u32 slot; mov.u32 %r7, 0;"]
    for index, (steps, tested, bits, inverted, target) in enumerate(blocks):
        lines.append(f"B{index}:")
        for kind, d, a, b in steps:
            if kind in OPERATIONS:
                lines.append(f"{kind} %r{d}, %r{a}, %r{b};")
            elif kind == "mov":
                lines.append(f"mov.u32 %r{d}, {a * 37 + b};")
            elif kind == "spill":
                lines.append(f"st.local.u32 [slot], %r{a}; ld.local.u32 %r{d}, [slot];")
            else:
                lines.append(f"call (%r{d}), {kind}, (%r{a}, %r{b});")
        lines.append(f"and.b32 %r6, %r{tested}, {bits}; setp.{'ne' if inverted else 'eq'}.u32 %p0, %r6, 0;")
        if target <= index:
            lines.append(f"setp.lt.and.u32 %p0, %r7, {FUEL}, %p0; @%p0 add.u32 %r7, %r7, 1;")
        lines.append(f"@%p0 bra B{target};")
    lines.append(f"B{len(blocks)}:")
    return "\n".join([*lines, *(f"mad.lo.u32 %r0, %r0, 31, %r{each};" for each in range(1, REGISTERS))])


def alone(blocks, r, functions):
    index = fuel = 0
    while index < len(blocks):
        steps, tested, bits, inverted, target = blocks[index]
        for kind, d, a, b in steps:
            if kind in OPERATIONS:
                r[d] = OPERATIONS[kind](r[a], r[b]) & MASK
            elif kind in functions:
                r[d] = alone(functions[kind], [r[a], r[b], 1, 2, 3], functions)
            else:
                r[d] = a * 37 + b if kind == "mov" else r[a]
        taken = bool(r[tested] & bits) == inverted and (target > index or fuel < FUEL)
        fuel += taken and target <= index
        index = target if taken else index + 1
    return sum(value * 31**power for power, value in enumerate(reversed(r))) & MASK


@settings(max_examples=80)
@given(st.integers(0, 2**32), st.sampled_from([(5, 40), (1, 70), (66, 1), (3, 64)]))
def test_threads_compute_what_they_would_alone(run, seed, shape):
    rng, (grid, block) = random.Random(seed), shape
    functions = {"f": random_function(rng, [])}
    main = random_function(rng, ["f"])
    before = f""".func (.reg .b32 %y) f(.reg .b32 %a, .reg .b32 %b) {{ .reg .b32 %r<8>; .reg .pred %p0;
        mov.b32 %r0, %a; mov.b32 %r1, %b; mov.b32 %r2, 1; mov.b32 %r3, 2; mov.b32 %r4, 3;
        {as_ptx(functions["f"])} mov.b32 %y, %r0; ret; }}"""
    start = "mov.u32 %r1, %t; mov.u32 %r2, %i; mul.hi.u32 %r3, %i, 0x9e3779b9; mov.u32 %r4, 5;"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scheduler, "_FEW_LANES", 0)  # so that even these few threads are compacted
        found = run(start + as_ptx(main), grid, block, before)
    starts = ([i // block, i % block, i, i * 0x9E3779B9 >> 32, 5] for i in range(grid * block))
    assert found == [alone(main, registers, functions) for registers in starts]


@pytest.mark.parametrize(
    "body",
    [
        "setp.lt.u32 %p0, %t, 9; @%p0 bra Late; Join: activemask.b32 %r0; bra End; Late: bra Join;",
        "mov.u32 %r1, %t; Loop: setp.ne.u32 %p0, %r1, 0; sub.u32 %r1, %r1, 1; @%p0 bra Loop; activemask.b32 %r0;",
        # Two ways back to the head of the loop: each trip begins with the whole warp.
        """mov.u32 %r0, -1; mov.u32 %r1, 0;
        Loop: activemask.b32 %r2; and.b32 %r0, %r0, %r2; add.u32 %r1, %r1, 1; setp.gt.u32 %p0, %r1, 4; @%p0 bra End;
        setp.lt.u32 %p0, %t, %r1; @%p0 bra Loop; bra Loop;""",
        "setp.lt.u32 %p0, %t, 9; @%p0 call early; activemask.b32 %r0;",
        # An addition by compare-and-swap, which one thread after another leaves.
        """Again: ld.volatile.shared.u32 %r1, [cell]; add.u32 %r2, %r1, 1; atom.shared.cas.b32 %r3, [cell], %r1, %r2;
        setp.ne.u32 %p0, %r1, %r3; @%p0 bra Again; activemask.b32 %r0;""",
    ],
    ids=["late block", "uneven loop", "continue", "call", "retry"],
)
def test_threads_reconverge(run, body):
    before = """.shared .u32 cell;
        .func early() { .reg .pred p; .reg .u32 t; mov.u32 t, %tid.x; setp.lt.u32 p, t, 3; @p ret; ret; }"""
    assert run(f"{body} End:", before=before) == [MASK] * 32


@pytest.mark.parametrize("backoff", ["", "add.u32 %r5, %r5, 1; nanosleep.u32 %r5;"])
def test_a_spin_lock_within_a_warp_makes_progress(run, backoff):
    body = f"""mov.u32 %r5, 0;
        Spin: {backoff} atom.global.cas.b32 %r1, [lock], 0, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra Spin;
        ld.volatile.global.u32 %r0, [turn]; add.u32 %r2, %r0, 1; st.volatile.global.u32 [turn], %r2;
        membar.gl; atom.global.exch.b32 %r1, [lock], 0;"""
    assert sorted(run(body, 2, 40, ".global .u32 lock, turn;")) == list(range(80))


def test_a_thread_may_wait_for_one_that_is_later_in_the_code(run):
    body = """setp.eq.u32 %p0, %t, 5; @%p0 bra Signal;
        Wait: ld.global.u32 %r0, [flag]; setp.eq.u32 %p0, %r0, 0; @%p0 bra Wait; bra End;
        Signal: mov.u32 %r0, 7; st.global.u32 [flag], %r0; End:"""
    assert run(body, before=".global .u32 flag;") == [7] * 32


def test_an_endless_loop_is_stopped(run):
    with pytest.raises(Fault, match="endless loop: a thread has run for the step limit of 500 instructions"):
        run("Loop: setp.eq.u32 %p0, %t, 3; @%p0 bra Loop;", max_steps=500)


def test_instructions_are_counted_by_warp(launch, kernel):
    def count(limit):
        body = f"setp.ge.u32 %p0, %i, {limit}; @%p0 bra End; st.global.u32 [%out], 1; End:"
        return launch(kernel(body), [np.zeros(4000, np.uint32)], 40, 100).instructions

    assert [count(limit) - count(0) for limit in (1, 32, 33, 101, 4000)] == [1, 1, 2, 5, 160]
