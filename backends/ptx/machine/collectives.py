"""Instructions at which threads wait for each other: barriers, and the `.sync` instructions of a warp.

Threads may come to one collective from different places in the code, and one that has exited is not waited for.
The step that ends a block reads and writes for its collective. Here values broadcast to `[block, warp, lane]`.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple, Protocol

import numpy as np

from wavecheck.backends.ptx.machine.code import Block, Meeting
from wavecheck.backends.ptx.machine.thread_set import Batch, ThreadSet
from wavecheck.backends.ptx.semantics.warp import ballot, peers
from wavecheck.backends.ptx.syntax.constants import WARP_SIZE
from wavecheck.backends.ptx.types import Value, bits_of, select
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.memory import expand

BARRIERS = 16


class Collective(Meeting, Protocol):
    def hold(self, batch: Batch, present: Value, operands: list[Value]) -> tuple[Value, Sequence[Value]]:
        """Which of the threads that are present may go on, and with what results."""

    def complaint(self, operands: list[int]) -> str:
        """What a thread with these operands waits for in vain."""


class WarpCollective(NamedTuple):
    """The last operand is the mask of the members. `compute` takes the mask of those present, and the others."""

    name: str
    compute: Callable[..., Sequence[Value]]
    waits: bool = True  # the forms with no `.sync` have no mask, and take whichever threads are there
    orders_memory: bool = False

    def hold(self, batch: Batch, present: Value, operands: list[Value]) -> tuple[Value, Sequence[Value]]:
        ready, results = self.meet(ballot(present), ballot(_alive(batch)), operands)
        for observer in batch.spaces.observers if self.orders_memory else ():
            observer.passed_warp_barrier(np.broadcast_to(ready & present, batch.geometry.in_warps))
        return ready, results

    def meet(self, here: Value, alive: Value, operands: list[Value]) -> tuple[Value, Sequence[Value]]:
        """As `hold`, from the masks of a warp."""
        if not self.waits:
            return np.True_, self.compute(here, *operands)
        *values, members = operands
        here = here & members & peers(members)
        return members & alive == here, self.compute(here, *values)

    def complaint(self, operands: list[int]) -> str:
        return f"not all threads of the mask {operands[-1]:#x} reach a {self.name} with that mask"


class Barrier(NamedTuple):
    """Operands: its number, the threads to wait for (0 for all), whether to wait at all, and any to `reduce`."""

    name: str
    reduce: Callable[[Value, Value], Value] | None = None  # takes how many hold the predicate, and how many there are

    def hold(self, batch: Batch, present: Value, operands: list[Value]) -> tuple[Value, Sequence[Value]]:
        numbers, counts, waits, *votes = operands
        present = expand(np.asarray(present), batch.geometry.in_warps)
        ready, result = ~waits, None
        for number in np.unique(
            expand(numbers, batch.geometry.in_warps)[present] if numbers.ndim else numbers
        ).tolist():
            here = present & (numbers == number)
            arrived = here | batch.arrived.get(number, np.False_)
            missing = _alive(batch) & ~arrived
            wanted = (counts * here).max(axis=(1, 2), keepdims=True)
            whole_warps = arrived.any(axis=2, keepdims=True) & ~missing.any(axis=2, keepdims=True)
            enough = whole_warps.sum(axis=1, keepdims=True) * WARP_SIZE >= wanted
            opens = np.where(wanted > 0, enough, ~missing.any(axis=(1, 2), keepdims=True))
            released = opens & whole_warps
            batch.arrived[number] = arrived & ~released & (~waits | ~here)
            ready = ready | (here & released)
            for observer in batch.spaces.observers:
                observer.passed_barrier(np.flatnonzero(released.any(axis=1)))
            if self.reduce:
                ayes, voters = (
                    each.sum(axis=(1, 2), keepdims=True, dtype=np.uint32) for each in (here & votes[0], here)
                )
                outcome = self.reduce(ayes, voters)
                result = outcome if result is None else select(outcome, result, here)
        return ready, [] if result is None else [result]

    def complaint(self, operands: list[int]) -> str:
        number, count = operands[:2]
        return f"barrier {number} waits for {count or 'all the block’s'} threads, and not all of them come"


def at_barrier(threads: ThreadSet, barrier: Barrier) -> Block | None:
    batch, (number, count, *_) = threads.batch, map(threads.read, threads.block.end.reads)
    if batch.is_alone and not (barrier.reduce or number.ndim or count.ndim or count or number >= BARRIERS):
        for observer in batch.spaces.observers:
            observer.passed_barrier(np.arange(batch.lanes.shape[0]))
        return threads.block.successors[0]
    threads.active.forbid(number >= BARRIERS, FaultKind.ILLEGAL, "there is no barrier {}", number)
    threads.active.forbid(count % WARP_SIZE != 0, FaultKind.ILLEGAL, "{} threads are not whole warps", count)
    return _attend(threads, barrier)


def in_warp(threads: ThreadSet, collective: WarpCollective) -> Block | None:
    if collective.waits:
        members = threads.read(threads.block.end.reads[-1])
        if members.ndim or ~members:
            outsider = members & threads.active.lanes.from_root(threads.batch.geometry.lane_bit) == 0
            threads.active.forbid(outsider, FaultKind.DIVERGENCE, "the thread is not in its own mask {:#x}", members)
    return _attend(threads, collective)


def _attend(threads: ThreadSet, collective: Collective) -> Block | None:
    if left := _hold(threads.batch, collective, [threads]):
        threads.batch.waiting.setdefault(collective, []).extend(left)
    return None


def convene(batch: Batch) -> None:
    """Try each collective with all who have come to it."""
    for collective in list(batch.waiting):
        if left := _hold(batch, collective, batch.waiting.pop(collective)):
            batch.waiting[collective] = left


def deadlock(batch: Batch) -> Fault:
    """Of threads that wait for ever. Warps come first, since a barrier may only be waiting for them."""
    collective = min(batch.waiting, key=lambda each: isinstance(each, Barrier))
    threads = batch.waiting[collective][0]
    batch.failed_instruction = threads.block.end.instruction
    operands = [int(threads.active.listed(threads.read(slot))[0]) for slot in threads.block.end.reads]
    return threads.active.exact.fault(FaultKind.DEADLOCK, collective.complaint(operands))


def _hold(batch: Batch, collective: Collective, sets: list[ThreadSet]) -> list[ThreadSet]:
    """Send on the threads that may go. The result is those that still wait."""
    presence = [batch.geometry.by_warps(threads.active.in_root, is_mask=True) for threads in sets]
    operands: list[Value] = []
    for threads, present in zip(sets, presence, strict=True):
        own = [
            batch.geometry.by_warps(threads.active.lanes.to_root(bits_of(threads.read(slot))))
            for slot in threads.block.end.reads
        ]
        operands = [
            new if new is old else select(new, old, present) for new, old in zip(own, operands or own, strict=True)
        ]
    ready, results = collective.hold(batch, reduce(np.bitwise_or, presence), operands)
    left = []
    for threads in sets:
        lanes = threads.active.lanes
        stays = lanes.from_root(batch.geometry.by_blocks(~ready))
        staying = threads.active.where(np.atleast_2d(stays))
        if staying.count == threads.active.count:
            left.append(threads)
            continue
        if staying.count:
            left.append(threads.fork(staying))
            threads.active = threads.active.without(staying)
        for slot, result in zip(threads.block.end.writes, results, strict=False):
            threads.registers[slot] = lanes.from_root(batch.geometry.by_blocks(result))
        threads.send(threads.block.successors[0])
    return left


def _alive(batch: Batch) -> Value:
    return batch.geometry.by_warps(batch.alive, is_mask=True)
