"""Barriers, shuffles and votes."""

import pytest

from wavecheck.backends.simt.faults import Fault

ALL = 0xFFFF_FFFF
EVEN = 0x5555_5555
IS_ODD = "and.b32 %r1, %t, 1; setp.ne.u32 %p0, %r1, 0;"


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("shfl.sync.up.b32 %r0, %i, 3, 0, -1", lambda i: i - 3 if i % 32 >= 3 else i),
        ("shfl.sync.up.b32 %r0, %i, 3, 0x1800, -1", lambda i: i - 3 if i % 8 >= 3 else i),
        ("shfl.sync.down.b32 %r0, %i, 5, 31, -1", lambda i: i + 5 if i % 32 < 27 else i),
        ("shfl.sync.bfly.b32 %r0, %i, 9, 31, -1", lambda i: i ^ 9),
        ("shfl.sync.idx.b32 %r0, %i, 18, 0x101f, -1", lambda i: i & -16 | 2),
        ("not.b32 %r1, %i; shfl.idx.b32 %r0, %i, %r1, 31", lambda i: i ^ 31),
        ("shfl.sync.down.b32 %r1|%p1, %i, 30, 31, -1; selp.u32 %r0, 1, 0, %p1", lambda i: i % 32 < 2),
        ("vote.sync.ballot.b32 %r0, !%p0, -1", lambda i: EVEN),
        ("setp.lt.u32 %p1, %i, 40; vote.sync.all.pred %p2, %p1, -1; selp.u32 %r0, 1, 0, %p2", lambda i: i < 32),
        ("setp.lt.u32 %p1, %i, 40; vote.sync.any.pred %p2, %p1, -1; selp.u32 %r0, 1, 0, %p2", lambda i: i < 64),
        ("setp.lt.u32 %p1, %i, 40; vote.uni.pred %p2, %p1; selp.u32 %r0, 1, 0, %p2", lambda i: i // 32 != 1),
        ("match.any.sync.b32 %r0, %r1, -1", lambda i: EVEN << i % 2),
        ("div.u32 %r2, %i, 40; match.all.sync.b32 %r0|%p1, %r2, -1", lambda i: ALL * (i < 32)),
        ("redux.sync.add.u32 %r0, %i, -1", lambda i: sum(range(i & -32, (i | 31) + 1))),
        ("neg.s32 %r2, %i; redux.sync.min.s32 %r0, %r2, -1", lambda i: -(i | 31) & ALL),
        (f"shl.b32 %r2, {EVEN}, %r1; redux.sync.max.u32 %r0, %i, %r2", lambda i: i | 30),
        ("elect.sync %r2|%p1, -1; selp.u32 %r0, 1, 0, %p1", lambda i: i % 32 == 0),
        ("bar.red.popc.u32 %r0, 1, %p0", lambda i: 32),
        ("setp.eq.u32 %p1, %i, 70; bar.red.or.pred %p2, 0, %p1; selp.u32 %r0, 1, 0, %p2", lambda i: i >= 64),
        ("setp.ne.u32 %p1, %i, 70; bar.red.and.pred %p2, 0, %p1; selp.u32 %r0, 1, 0, %p2", lambda i: i < 64),
    ],
)
def test_collective(run, instruction, expected):
    assert run(f"{IS_ODD} {instruction};", 2, 64) == [expected(i) for i in range(128)]


def test_a_partial_warp_votes_with_the_lanes_that_it_has(run):
    assert run("vote.sync.ballot.b32 %r0, 1, -1;", 2, 37) == ([ALL] * 32 + [31] * 5) * 2


def test_a_shuffle_meets_its_like_in_another_branch(run):
    body = f"""{IS_ODD} @%p0 bra Odd;
        shfl.sync.bfly.b32 %r0, %t, 1, 31, -1; bra End;
        Odd: add.u32 %r2, %t, 100; shfl.sync.bfly.b32 %r0, %r2, 1, 31, -1; End:"""
    assert run(body) == [t - 1 if t % 2 else t + 101 for t in range(32)]


def test_threads_that_exited_are_not_waited_for(run):
    found = run("setp.ge.u32 %p0, %t, 40; @%p0 exit; bar.red.popc.u32 %r0, 0, 1; bar.warp.sync -1;", 2, 96)
    assert found == ([40] * 40 + [0] * 56) * 2


def test_a_lane_that_takes_no_part_gives_garbage(run):
    body = f"{IS_ODD} @%p0 exit; shfl.sync.bfly.b32 %r0, %t, 1, 31, {EVEN};"
    assert run(body, seed=1) != run(body, seed=2)


def test_named_barriers_pass_data_from_one_warp_to_another(run):
    body = """mov.u32 %r0, 0; mov.u32 %r5, 1; setp.lt.u32 %p0, %t, 32; @%p0 bra Consume;
        setp.ge.u32 %p0, %t, 64; @%p0 bra End;
        Produce: bar.sync 1, 64; setp.eq.u32 %p0, %t, 32; @%p0 st.shared.u32 [cell], %r5; bar.arrive 2, 64;
        add.u32 %r5, %r5, 1; setp.le.u32 %p0, %r5, 3; @%p0 bra Produce; bra End;
        Consume: bar.arrive 1, 64; bar.sync 2, 64; ld.shared.u32 %r1, [cell]; mad.lo.u32 %r0, %r0, 10, %r1;
        add.u32 %r5, %r5, 1; setp.le.u32 %p0, %r5, 3; @%p0 bra Consume;
        End: bar.sync 0;"""
    assert run(body, 2, 96, ".shared .u32 cell;", races=True) == ([123] * 32 + [0] * 64) * 2


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("shr.u32 %r1, %t, 5; bar.sync %r1;", "deadlock: barrier 0 waits for all"),
        ("bar.sync 3, 96;", "deadlock: barrier 3 waits for 96 threads"),
        (f"{IS_ODD} @%p0 bar.warp.sync -1; bar.sync 0;", "deadlock: not all threads of the mask 0xffffffff reach"),
        ("bar.sync 16;", "there is no barrier 16"),
        ("bar.warp.sync 0xffff;", r"not in its own mask 0xffff\n.*thread \(16, 0, 0\)"),
    ],
)
def test_a_collective_that_cannot_happen_is_a_fault(run, body, complaint):
    with pytest.raises(Fault, match=complaint):
        run(body, 1, 64)


EXCHANGE = """mov.u32 %r1, cells; mad.lo.u32 %r2, %t, 4, %r1; st.shared.u32 [%r2], %t; {between}
    xor.b32 %r3, %t, {distance}; mad.lo.u32 %r2, %r3, 4, %r1; ld.shared.u32 %r0, [%r2];"""


@pytest.mark.parametrize(
    ("distance", "between", "rival"),
    [(32, "", "warp"), (32, "bar.warp.sync -1;", "warp"), (32, "membar.cta;", "warp"), (1, "", "thread")],
)
def test_races_are_found(run, distance, between, rival):
    arguments = (EXCHANGE.format(distance=distance, between=between), 2, 64, ".shared .u32 cells[64];")
    run(*arguments, races=False, unwritten=False)
    with pytest.raises(Fault, match=f"data race: no barrier orders this load .* the store by {rival}"):
        run(*arguments)


@pytest.mark.parametrize(("distance", "between"), [(32, "bar.sync 0;"), (1, "bar.warp.sync -1;"), (0, "")])
def test_ordered_accesses_do_not_race(run, distance, between):
    found = run(EXCHANGE.format(distance=distance, between=between), 1, 64, ".shared .u32 cells[64];", races=True)
    assert found == [t ^ distance for t in range(64)]
