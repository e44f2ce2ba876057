"""Instructions at which threads wait for each other: barriers, and the `.sync` instructions of a warp.

Threads may come to one meeting from different places in the code, and one that has exited is not waited for.
Here values broadcast to `[block, warp, lane]`.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from wavecheck.backends.ptx.machine.code import Block
from wavecheck.backends.ptx.machine.faults import forbid
from wavecheck.backends.ptx.machine.strand import Strand
from wavecheck.backends.ptx.semantics.warp import ballot, peers
from wavecheck.backends.ptx.syntax.constants import WARP_SIZE
from wavecheck.backends.ptx.types import Value, bits_of, select
from wavecheck.backends.simt.faults import FaultKind
from wavecheck.backends.simt.memory import expand

if TYPE_CHECKING:
    from wavecheck.backends.ptx.machine.batch import Batch

BARRIERS = 16


class Meeting(Protocol):
    @property
    def name(self) -> str:
        """Threads meet at instructions of the same name."""

    def hold(self, room: "Meetings", present: Value, operands: list[Value]) -> tuple[Value, Sequence[Value]]:
        """Which of the threads that are present may go on, and with what results."""

    def complaint(self, operands: list[int]) -> str:
        """What a thread with these operands waits for in vain."""


class WarpMeeting(NamedTuple):
    """The last operand is the mask of the members. `compute` takes the mask of those present, and the others."""

    name: str
    compute: Callable[..., Sequence[Value]]
    waits: bool = True  # the forms with no `.sync` have no mask, and take whichever threads are there
    orders_memory: bool = False

    def hold(self, room: "Meetings", present: Value, operands: list[Value]) -> tuple[Value, Sequence[Value]]:
        here = ballot(present)
        if not self.waits:
            return np.True_, self.compute(here, *operands)
        *values, members = operands
        here = here & members & peers(members)
        ready = members & ballot(room.alive) == here
        if self.orders_memory and room.batch.spaces.races:
            room.batch.spaces.races.warp_barrier(np.broadcast_to(ready & present, room.shape))
        return ready, self.compute(here, *values)

    def complaint(self, operands: list[int]) -> str:
        return f"not all threads of the mask {operands[-1]:#x} reach a {self.name} with that mask"


class Barrier(NamedTuple):
    """Operands: its number, the threads to wait for (0 for all), whether to wait at all, and any to `reduce`."""

    name: str
    reduce: Callable[[Value, Value], Value] | None = None  # takes how many hold the predicate, and how many there are

    def hold(self, room: "Meetings", present: Value, operands: list[Value]) -> tuple[Value, Sequence[Value]]:
        numbers, counts, waits, *votes = operands
        present = expand(np.asarray(present), room.shape)
        ready, result = ~waits, None
        for number in np.unique(expand(numbers, room.shape)[present] if numbers.ndim else numbers).tolist():
            here = present & (numbers == number)
            arrived = here | room.arrived.get(number, np.False_)
            missing = room.alive & ~arrived
            wanted = (counts * here).max(axis=(1, 2), keepdims=True)
            whole_warps = arrived.any(axis=2, keepdims=True) & ~missing.any(axis=2, keepdims=True)
            enough = whole_warps.sum(axis=1, keepdims=True) * WARP_SIZE >= wanted
            opens = np.where(wanted > 0, enough, ~missing.any(axis=(1, 2), keepdims=True))
            released = opens & whole_warps
            room.arrived[number] = arrived & ~released & (~waits | ~here)
            ready = ready | (here & released)
            if room.batch.spaces.races:
                room.batch.spaces.races.barrier(np.flatnonzero(released.any(axis=1)))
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


class Meetings:
    """The strands of a batch that wait. The step that ends a strand's block reads and writes for its meeting."""

    def __init__(self, batch: "Batch") -> None:
        self.batch = batch
        blocks, self._threads = batch.lanes.shape
        self.shape = (blocks, -(-self._threads // WARP_SIZE), WARP_SIZE)
        self._padding = -self._threads % WARP_SIZE
        self.waiting: dict[Meeting, list[Strand]] = {}
        self.arrived: dict[int, Value] = {}  # by barrier: the threads that came and did not wait

    @property
    def alive(self) -> Value:
        return self._in_warps(self.batch.alive, is_mask=True)

    def at_barrier(self, strand: Strand, barrier: Barrier) -> Block | None:
        batch, (number, count, *_) = self.batch, map(strand.read, strand.block.end.reads)
        if batch.is_alone and not (barrier.reduce or number.ndim or count.ndim or count or number >= BARRIERS):
            if batch.spaces.races:
                batch.spaces.races.barrier(np.arange(self.shape[0]))
            return strand.block.successors[0]
        forbid(number >= BARRIERS, strand.crowd, FaultKind.ILLEGAL, "there is no barrier {}", number)
        forbid(count % WARP_SIZE != 0, strand.crowd, FaultKind.ILLEGAL, "{} threads are not whole warps", count)
        return self._attend(strand, barrier)

    def in_warp(self, strand: Strand, meeting: WarpMeeting) -> Block | None:
        if meeting.waits:
            members = strand.read(strand.block.end.reads[-1])
            if members.ndim or ~members:
                outsider = members & strand.crowd.lanes.from_root(self.batch.geometry.lane_bit) == 0
                forbid(outsider, strand.crowd, FaultKind.DIVERGENCE, "the thread is not in its own mask {:#x}", members)
        return self._attend(strand, meeting)

    def _attend(self, strand: Strand, meeting: Meeting) -> Block | None:
        if left := self._hold(meeting, [strand]):
            self.waiting.setdefault(meeting, []).extend(left)
        return None

    def convene(self) -> None:
        """Try each meeting with all who have come to it."""
        for meeting in list(self.waiting):
            if left := self._hold(meeting, self.waiting.pop(meeting)):
                self.waiting[meeting] = left

    def deadlock(self) -> tuple[Strand, str]:
        """A strand that waits for ever, and why. Warps come first, since a barrier may only be waiting for them."""
        meeting = min(self.waiting, key=lambda each: isinstance(each, Barrier))
        strand = self.waiting[meeting][0]
        return strand, meeting.complaint(
            [int(strand.crowd.listed(strand.read(slot))[0]) for slot in strand.block.end.reads]
        )

    def _hold(self, meeting: Meeting, strands: list[Strand]) -> list[Strand]:
        """Send on the threads that may go. The result is those that still wait."""
        presence = [self._in_warps(strand.crowd.in_root, is_mask=True) for strand in strands]
        operands: list[Value] = []
        for strand, present in zip(strands, presence, strict=True):
            own = [
                self._in_warps(strand.crowd.lanes.to_root(bits_of(strand.read(slot))))
                for slot in strand.block.end.reads
            ]
            operands = [
                new if new is old else select(new, old, present) for new, old in zip(own, operands or own, strict=True)
            ]
        ready, results = meeting.hold(self, reduce(np.bitwise_or, presence), operands)
        left = []
        for strand in strands:
            lanes = strand.crowd.lanes
            stays = lanes.from_root(self._in_blocks(~ready))
            staying = strand.crowd.where(np.atleast_2d(stays))
            if staying.count == strand.crowd.count:
                left.append(strand)
                continue
            if staying.count:
                left.append(strand.fork(staying))
                strand.crowd = strand.crowd.without(staying)
            for slot, result in zip(strand.block.end.writes, results, strict=False):
                strand.registers[slot] = lanes.from_root(self._in_blocks(result))
            self.batch.send(strand, strand.block.successors[0])
        return left

    def _in_warps(self, value: Value, is_mask: bool = False) -> Value:
        """From `[block, thread]`. A mask is false in the lanes that a last, partial warp lacks."""
        if is_mask and self._padding:
            value = value & np.ones((1, self._threads), bool)
        elif not value.ndim or value.shape[1] == 1:
            return value[..., None] if value.ndim else value
        if self._padding:
            value = np.pad(value, ((0, 0), (0, self._padding)))
        return value.reshape(len(value), -1, WARP_SIZE)

    def _in_blocks(self, value: Value) -> Value:
        if not value.ndim or value.shape[1:] == (1, 1):
            return value[..., 0] if value.ndim else value
        return expand(value, (len(value), *self.shape[1:])).reshape(len(value), -1)[:, : self._threads]
