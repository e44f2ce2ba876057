"""Barriers, and the instructions by which the threads of a warp exchange values."""

from collections.abc import Sequence

import numpy as np

from wavecheck.backends.ptx.binding.binder import Binder
from wavecheck.backends.ptx.machine import collectives
from wavecheck.backends.ptx.machine.collectives import Barrier, WarpCollective
from wavecheck.backends.ptx.semantics import find_operation, warp
from wavecheck.backends.ptx.semantics.registry import Compute
from wavecheck.backends.ptx.suffixes import Suffixes
from wavecheck.backends.ptx.syntax.model import Operand
from wavecheck.backends.ptx.types import B32, F32, PRED, U32
from wavecheck.backends.simt.garbage import garbage

_BLOCK_VOTES: dict[str, Compute] = {
    "popc": lambda ayes, _: ayes,
    "and": lambda ayes, voters: ayes == voters,
    "or": lambda ayes, _: ayes != 0,
}


def _collective(
    binder: Binder, collective: WarpCollective, sources: Sequence[int], mask: Sequence[Operand], results: Sequence[int]
) -> None:
    reads = [*sources, *(binder.source(each, B32) for each in mask)]
    binder.pause(lambda threads, _: collectives.in_warp(threads, collective), reads, results, collective)


@Binder.handles("bar barrier")
def bind_barrier(binder: Binder, suffixes: Suffixes) -> None:
    if suffixes.flag("cluster"):
        _cluster_barrier(binder, suffixes)
        return
    suffixes.ignore(("cta", "aligned"))
    in_warp, form = suffixes.flag("warp"), suffixes.one_of(("sync", "arrive", "red"))
    if in_warp:
        _collective(
            binder, WarpCollective("bar.warp.sync", warp.nothing, orders_memory=True), (), binder.operands(1), ()
        )
        return
    barrier, votes, results = Barrier("bar"), [], []
    if form == "red":
        name = suffixes.one_of(_BLOCK_VOTES)
        type = suffixes.type(("u32",) if name == "popc" else ("pred",))
        result, *operands, vote = binder.operands(4, 1)
        barrier = Barrier("bar.red", _BLOCK_VOTES[name])
        votes, results = [binder.source(vote, PRED)], [binder.destination(result, type)]
    else:
        operands = binder.operands(2, form == "sync")
    number, count = [*(binder.source(each, U32) for each in operands), binder.constant(np.uint32(0))][:2]
    reads = (number, count, binder.constant(np.bool_(form != "arrive")), *votes)
    binder.pause(lambda threads, _: collectives.at_barrier(threads, barrier), reads, results, barrier)


def _cluster_barrier(binder: Binder, suffixes: Suffixes) -> None:
    """Each block is a cluster of its own."""
    suffixes.ignore(("aligned", "release", "acquire", "relaxed"))
    if suffixes.one_of(("arrive", "wait")) == "wait":
        reads = [binder.constant(each) for each in (np.uint32(0), np.uint32(0), np.True_)]
        binder.pause(lambda threads, _: collectives.at_barrier(threads, Barrier("barrier.cluster")), reads)


@Binder.handles("shfl")
def _shuffle(binder: Binder, suffixes: Suffixes) -> None:
    waits, mode, type = suffixes.flag("sync"), suffixes.one_of(warp.SHUFFLES), suffixes.type(("b32",))
    result, *operands = binder.operands(4 + waits)
    undefined = binder.ask(lambda threads: garbage(threads.batch.seed, 0, 1)[0])
    sources = [*(binder.source(each, type) for each in operands[:3]), undefined]
    collective = WarpCollective(f"shfl.sync.{mode}", warp.SHUFFLES[mode], waits)
    _collective(binder, collective, sources, operands[3:], binder.results(result, type))


@Binder.handles("vote")
def _vote(binder: Binder, suffixes: Suffixes) -> None:
    waits, mode = suffixes.flag("sync"), suffixes.one_of(warp.VOTES)
    type, (result, vote, *mask) = suffixes.type(("b32",) if mode == "ballot" else ("pred",)), binder.operands(2 + waits)
    collective = WarpCollective(f"vote.sync.{mode}", warp.VOTES[mode], waits)
    _collective(binder, collective, [binder.source(vote, PRED)], mask, [binder.destination(result, type)])


@Binder.handles("match")
def _match(binder: Binder, suffixes: Suffixes) -> None:
    suffixes.one_of(("sync",))
    mode, type, (result, value, mask) = suffixes.one_of(warp.MATCHES), suffixes.type(("b32", "b64")), binder.operands(3)
    results = binder.results(result, B32) if mode == "all" else [binder.destination(result, B32)]
    _collective(
        binder,
        WarpCollective(f"match.{mode}.sync{type}", warp.MATCHES[mode]),
        [binder.source(value, type)],
        [mask],
        results,
    )


@Binder.handles("redux")
def _reduce(binder: Binder, suffixes: Suffixes) -> None:
    suffixes.one_of(("sync",))
    type, (result, value, mask) = suffixes.type(("u32", "s32", "b32", "f32")), binder.operands(3)
    name = suffixes.one_of({"b": ("and", "or", "xor"), "f": ("min", "max")}.get(type.kind, ("add", "min", "max")))
    source, modifiers = binder.source(value, type), ".NaN" * (type is F32 and suffixes.flag("NaN"))
    if type is F32 and suffixes.flag("abs"):
        source = binder.compute(abs, (source, type))
    combine = find_operation(f"{name}{modifiers}{type}").compute
    collective = WarpCollective(f"redux.sync.{name}{type}", warp.reduction(combine, type))
    _collective(binder, collective, [source], [mask], [binder.destination(result, type)])


@Binder.handles("activemask")
def _active_mask(binder: Binder, suffixes: Suffixes) -> None:
    result = binder.destination(binder.operands(1)[0], suffixes.type(("b32",)))
    _collective(binder, WarpCollective("activemask", warp.active_mask, waits=False), (), (), [result])


@Binder.handles("elect")
def _elect(binder: Binder, suffixes: Suffixes) -> None:
    suffixes.one_of(("sync",))
    result, mask = binder.operands(2)
    _collective(binder, WarpCollective("elect.sync", warp.elect), (), [mask], binder.results(result, B32))
