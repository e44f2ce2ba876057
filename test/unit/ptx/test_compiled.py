"""Whole launches end alike, and are checked alike, whether their kernels are compiled or interpreted."""

import json
from concurrent.futures import Future

import numpy as np
import pytest

from wavecheck import harness
from wavecheck.backends.jit import cores, tiers

COLLATZ = """add.u32 %r1, %i, 2; mov.u32 %r0, 0;
    Loop: and.b32 %r2, %r1, 1; setp.eq.u32 %p0, %r2, 0; @%p0 shr.u32 %r1, %r1, 1; @!%p0 mad.lo.u32 %r1, %r1, 3, 1;
    add.u32 %r0, %r0, 1; setp.ne.u32 %p1, %r1, 1; @%p1 bra Loop;"""
TILE = ".shared .align 4 .b8 tile[512];"
EXCHANGE = """mov.u32 %r3, tile; mad.lo.u32 %r1, %t, 4, %r3; st.shared.u32 [%r1], %i; {}
    xor.b32 %r2, %t, {}; mad.lo.u32 %r2, %r2, 4, %r3; ld.shared.u32 %r0, [%r2];"""
WIDE = "".join(f"W{n}: add.u32 %r5, %r5, {n};" for n in range(40))
STORE = "st.global.u32 [%out], %r0;"
HALF = ".func (.reg .b32 %y) half(.reg .b32 %x) { shr.u32 %y, %x, 1; ret; }"
SUM = """.func (.reg .b32 %y) sum(.reg .b32 %x) { .reg .pred p; mov.u32 %y, 0; setp.eq.u32 p, %x, 0; @p ret;
    sub.u32 %y, %x, 1; call (%y), sum, (%y); add.u32 %y, %y, %x; ret; }"""


@pytest.fixture
def agree(both, kernel):
    def launch(body, before="", grid=3, block=100, **settings):
        return both(kernel(body + STORE, before), [np.zeros(grid * block, np.uint32)], grid, block, **settings)

    return launch


@pytest.mark.parametrize(
    ("body", "before"),
    [
        (COLLATZ, ""),
        (EXCHANGE.format("bar.sync 0;", 64), TILE),
        (EXCHANGE.format("bar.warp.sync -1;", 1), TILE),
        ("call (%r0), half, (%i); call (%r0), half, (%r0);", HALF),
        ("shfl.sync.down.b32 %r0|%p0, %i, 3, 31, -1; vote.sync.any.pred %p0, %p0, -1; @%p0 add.u32 %r0, %r0, 1;", ""),
        ("and.b32 %r1, %i, 7; mul.wide.u32 %rd0, %r1, 4; cvta.global.u64 %rd1, bins; add.u64 %rd1, %rd1, %rd0;"
         "red.add.u32 [%rd1], %i; mov.u32 %r0, 1;", ".global .u32 bins[8];"),
    ],
    ids=["divergent loop", "barrier", "warp barrier", "calls", "shuffle", "generic atomic"],
)  # fmt: skip
def test_compiled_code_runs_all_of_it(agree, compiled_steps, body, before):
    assert agree(body, before, block=128, unwritten=False) == sum(compiled_steps)


@pytest.mark.parametrize(
    ("body", "before"),
    [
        ("sqrt.rz.f32 %r5, %i;", ""),
        ("setp.lt.u32 %p2, %i, 7; bar.red.popc.u32 %r5, 0, %p2;", ""),
        ("and.b32 %r5, %i, 3; call (%r5), sum, (%r5);", SUM),
        ("or.b32 %r5, %i, 0x7f800000; add.f32 %r5, %r5, %r5;", ""),
        ("setp.eq.u32 %p2, %t, 0; @%p2 cp.async.ca.shared.global [tile], [%out], 4; cp.async.wait_all;", TILE),
        (f"T: .branchtargets {', '.join(f'W{n}' for n in range(40))}; rem.u32 %r4, %i, 40; brx.idx %r4, T; {WIDE}", ""),
        ("setp.gt.u32 %p2, %t, 40; @%p2 bra End; bar.sync 0; mov.u32 %r5, 3;", ""),
    ],
    ids=["rounding", "reducing barrier", "recursion", "NaN", "copy", "wide switch", "exit before a barrier"],
)
def test_an_instruction_falls_back_alone(agree, compiled_steps, body, before):
    instructions = agree(f"mov.u32 %r5, 0; {body} {COLLATZ} add.u32 %r0, %r0, %r5; {STORE} End: ret;", before)
    assert len(compiled_steps) > 1 and sum(compiled_steps) > 0.95 * instructions


@pytest.mark.parametrize(
    ("body", "settings", "message"),
    [
        (COLLATZ + "setp.eq.u32 %p0, %i, 77; @%p0 st.global.u32 [%out+4096], 1;", {}, "out-of-bounds"),
        ("mov.u64 %rd0, 0; ld.u32 %r0, [%rd0];", {}, "in no buffer"),
        ("shl.b32 %r1, %t, 3; ld.shared.u32 %r0, [%r1];", {}, "shared memory, which has 0 bytes"),
        (".local .u32 slot; shl.b32 %r1, %t, 2; st.local.u32 [%r1], 1;", {}, "local memory, which has 4 bytes"),
        ("setp.eq.u32 %p0, %i, 150; @%p0 ld.global.u32 %r0, [%out+2];", {}, "misaligned"),
        ("shfl.sync.idx.b32 %r0, %i, 0, 31, 0xffff;", {}, "not in its own mask"),
        ("setp.lt.u32 %p0, %t, 32; @%p0 bar.sync 0; @!%p0 bar.sync 1;", {}, "deadlock"),
        ("Loop: setp.eq.u32 %p0, %i, 203; @%p0 bra Loop;", {"max_steps": 50_000}, "step limit of 50000"),
        (EXCHANGE.format("", 32), {}, "data race"),
        (EXCHANGE.format("", 1), {}, "data race"),
        (f"cp.async.ca.shared.global [tile], [%base], 4; {COLLATZ} ld.shared.u32 %r0, [tile];", {}, "missing wait"),
        ("add.u32 %r0, %r6, 1;", {}, "unwritten"),
        ("setp.eq.u32 %p0, %i, 150; @%p0 trap;", {}, "trap"),
    ],
)
def test_a_fault_has_the_same_report(agree, body, settings, message):
    assert message in agree(body, TILE, **settings)


COPY = "mov.u32 %r3, tile; mad.lo.u32 %r3, %t, 4, %r3; cp.async.ca.shared.global [%r3], [%out], 4;"


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("st.shared.u32 [tile+508], 7; cp.async.wait_all; bar.sync 0; ld.shared.u32 %r5, [tile];", None),
        ("bar.sync 0; ld.shared.u32 %r5, [%r3];", "before the wait for the cp.async"),
        ("cvta.shared.u64 %rd0, tile; ld.u32 %r5, [%rd0];", "before the wait for the cp.async"),
        ("bar.sync 0; cp.async.wait_all; ld.shared.u32 %r5, [tile];", "data race"),
    ],
)
def test_compiled_code_runs_while_a_copy_is_in_flight(agree, compiled_steps, ending, message):
    result = agree(f"{COPY} {COLLATZ} {ending} add.u32 %r0, %r0, %r5;", TILE, unwritten=False)
    assert message in result if message else sum(compiled_steps) > 0.95 * result
    assert sum(compiled_steps) > 5000


PRODUCT = """.reg .f32 %c<4>; mov.b32 %c0, 0; mov.b32 %c1, 0; mov.b32 %c2, 0; mov.b32 %c3, 0; setp.ne.u32 %p3, 0, 0;
    mov.u32 %r3, tile; mad.lo.u32 %r3, %t, 4, %r3; st.shared.u32 [%r3], 0; bar.sync 0;
    wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%c0, %c1, %c2, %c3}, 0, 0, %p3, 1, 1, 0, 0;
    wgmma.commit_group.sync.aligned;"""


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("wgmma.wait_group.sync.aligned 0; add.f32 %r5, %c0, %c1;", None),
        ("add.f32 %r5, %c0, %c1;", "a register is read before"),
        ("st.shared.u32 [%r3], 0; mov.u32 %r5, 0;", "before the wait for the wgmma"),
    ],
)
def test_compiled_code_runs_while_a_product_is_in_flight(agree, compiled_steps, ending, message):
    result = agree(f"{PRODUCT} {COLLATZ} {ending} add.u32 %r0, %r0, %r5;", TILE, block=128, unwritten=False)
    assert message in result if message else sum(compiled_steps) > 0.95 * result
    assert sum(compiled_steps) > 5000


@pytest.mark.parametrize(("writers", "launches"), [(32, 1), (31, None)])
def test_a_launch_runs_again_only_if_it_has_used_an_unwritten_register(agree, compiled_steps, writers, launches):
    body = f"setp.lt.u32 %p0, %t, {writers}; @%p0 mov.u32 %r6, 1; add.u32 %r0, %r6, 1;"
    result = agree(body, grid=1, block=32)
    assert len(compiled_steps) == launches if launches else "unwritten" in result


def test_the_step_limit_counts_the_longest_path_and_not_the_warp(agree):
    work = "add.u32 %r0, %r0, 1;" * 20
    arms = "".join(f"setp.eq.u32 %p0, %t, {lane}; @!%p0 bra N{lane}; {work} bra Next; N{lane}:" for lane in range(8))
    body = f"""mov.u32 %r0, 0; mov.u32 %r1, 0;
        Loop: {arms} Next: add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 50; @%p0 bra Loop;"""
    assert agree(body, grid=1, block=32, max_steps=3000, late=True) > 9000


@pytest.mark.parametrize(
    "body",
    [
        """Spin: atom.global.cas.b32 %r1, [flag], 0, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra Spin;
        red.global.add.u32 [%base], 1; atom.global.exch.b32 %r1, [flag], 0; ret;""",
        """setp.eq.u32 %p0, %i, 5; @%p0 bra Signal;
        Wait: ld.global.u32 %r0, [flag]; setp.eq.u32 %p0, %r0, 0; @%p0 bra Wait; red.global.add.u32 [%base], 1; ret;
        Signal: st.global.u32 [flag], 1; red.global.add.u32 [%base], 1; ret;""",
        """sub.u32 %r2, 119, %i; Wait: ld.volatile.global.u32 %r0, [%base]; setp.ne.u32 %p0, %r0, %r2; @%p0 bra Wait;
        red.global.add.u32 [%base], 1; ret;""",
    ],
    ids=["lock", "plain flag", "last first"],
)
def test_threads_that_wait_for_others_make_progress(kernel, compiled_steps, monkeypatch, body):
    monkeypatch.setattr(tiers, "COMPILER_COST", 0)
    monkeypatch.setattr(tiers, "COMPILED_INSTRUCTION_COST", 0)
    count = np.zeros(1, np.uint32)
    harness.load(kernel(body, ".global .u32 flag;")).launch("k", 3, 40, [count], races=False, unwritten=False)
    assert count == 120 and compiled_steps


def test_a_small_launch_stays_with_the_interpreter(kernel, compiled_steps):
    harness.load(kernel(COLLATZ + STORE)).launch("k", 2, 64, [np.zeros(128, np.uint32)])
    assert not compiled_steps


def test_a_long_launch_is_compiled_as_it_runs(kernel, compiled_steps):
    body = "mov.u32 %r0, %i; Loop: add.u32 %r0, %r0, 100; setp.lt.u32 %p0, %r0, 30000000; @%p0 bra Loop;"
    out = np.zeros(64, np.uint32)
    outcome = harness.load(kernel(body + STORE)).launch("k", 1, 64, [out])
    assert out.tolist() == list(range(30_000_000, 30_000_064))
    assert outcome.instructions > sum(compiled_steps) > 0.9 * outcome.instructions


def test_the_corpus(both, corpus, compiled_steps):
    launches = sorted(corpus.glob("kernels/*/launch.json"))
    assert launches
    for path in launches:
        launch, buffers = json.loads(path.read_text()), np.load(path.with_name("data.npz"))
        args = [
            buffers[value] if kind == "buffer" else value for each in launch["args"] for kind, value in each.items()
        ]
        compiled_steps.clear()
        text = path.with_name("kernel.ptx").read_text()
        assert both(text, args, launch["grid"], launch["block"], unwritten=False) == sum(compiled_steps), path


@pytest.mark.parametrize(
    ("body", "before"),
    [
        ("call (%r0), forget;", ".func (.reg .b32 %y) forget() { ret; }"),
        ("shfl.sync.down.b32 %r0, %i, 9, 31, -1;", ""),
        ("ld.shared.u32 %r0, [tile];", TILE),
        (".local .u32 slot; ld.local.u32 %r0, [slot];", ""),
    ],
    ids=["callee's register", "absent lane", "shared memory", "local memory"],
)
def test_unwritten_state_is_found(agree, body, before):
    assert "unwritten state" in agree(body, before)


@pytest.mark.parametrize("mishap", ["", "setp.eq.u32 %p2, %i, 2050; @%p2 mul.f32 %r0, %r0, 0f7f800001;"])
def test_blocks_share_the_cores(agree, monkeypatch, mishap):
    """A block that stops when it has run ahead runs again, from the local memory that it started with."""
    pieces, commits = [], cores.Speculation._commits
    monkeypatch.setattr(cores.Speculation, "_commits", lambda *each: pieces.append(each) or commits(*each))
    monkeypatch.setattr(cores, "core_count", lambda: 2)
    monkeypatch.setattr(Future, "cancel", lambda _: False)  # or the main thread could take all the pieces
    monkeypatch.setattr(cores, "FIRST_PIECE", 100)
    monkeypatch.setattr(cores, "SMALLEST_PIECE", 1000)
    body = f""".local .u32 slot; {EXCHANGE.format("bar.sync 0;", 1)}
        ld.local.u32 %r4, [slot]; add.u32 %r4, %r4, %r0; st.local.u32 [slot], %r4; {COLLATZ} {mishap}
        ld.local.u32 %r4, [slot]; add.u32 %r0, %r0, %r4;"""
    agree(body, TILE, grid=40, races=False, unwritten=False)
    assert pieces


@pytest.mark.parametrize(
    "instruction",
    [
        *(f"fma.{mode}.f32 %r0, %r1, %r2, %r3" for mode in ("rz", "rm", "rp")),
        "add.rm.f32 %r0, %r1, %r2",
        "fma.rn.bf16x2 %r0, %r1, %r2, %r3",
        "tanh.approx.f32 %r0, %r1",
    ],
)
def test_floats_for_which_the_host_has_no_instruction(both, kernel, compiled_steps, instruction):
    rng, count = np.random.default_rng(0), 1 << 13
    sizes = rng.choice([-149, -126, -30, -3, -2, -1, 0, 2, 4, 24, 100], (count, 4))
    values = np.ldexp(rng.integers(-8, 9, (count, 4)) * rng.choice([1, rng.random()], (count, 4)), sizes).astype("f4")
    values.view(np.uint32)[:] &= 0xFFFF_BFFF  # so that no low half is a NaN
    body = f"""mad.wide.u32 %rd0, %i, 16, %base; ld.global.v4.u32 {{%r0, %r1, %r2, %r3}}, [%rd0];
        {instruction}; st.global.u32 [%rd0], %r0;"""
    assert both(kernel(body), [values], count // 256, 256) == sum(compiled_steps)
