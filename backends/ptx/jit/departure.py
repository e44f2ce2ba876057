"""Takes warps from the interpreter: their thread sets become the registers of compiled code."""

from collections.abc import Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from wavecheck.backends.jit.graph import Label, Name
from wavecheck.backends.jit.layout import FrameSlot
from wavecheck.backends.ptx.jit.kernel import PtxKernel
from wavecheck.backends.ptx.jit.names import ABSENT, lanes_at, steps_at
from wavecheck.backends.ptx.machine.lanes import ActiveMask
from wavecheck.backends.ptx.machine.thread_set import ThreadSet
from wavecheck.backends.ptx.semantics.warp import ballot
from wavecheck.backends.ptx.types import Value, bits_of, select
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import expand


class Unforeseen(Exception):
    """The threads are in a state that compiled code never gets into."""


def label_of(threads: ThreadSet) -> Label:
    """Its position, without the serial numbers of its frames."""
    return threads.position[::2]


class _Holder(NamedTuple):
    """One frame's registers, of some threads that leave."""

    threads: ThreadSet
    base: int
    live: int
    active: ActiveMask


class Departure:
    """Of some threads, with the lanes of their warps that are ready further on. Nothing changes until `leave`."""

    def __init__(self, kernel: PtxKernel, threads: ThreadSet) -> None:
        self._kernel, self._batch, self._geometry = kernel, threads.batch, threads.batch.geometry
        label, is_leaving = label_of(threads), self._masks(threads.active.in_root) != 0
        self.rows = np.flatnonzero(expand(np.asarray(is_leaving), (*self._geometry.in_warps[:2], 1)))
        self._others = list(self._companions(is_leaving))
        parts = [(threads, threads.active), *self._others]
        self.steps = max(each.steps for each, _ in parts)
        self.lanes = reduce(or_, (self._masks(active.in_root) for _, active in parts))
        self._absent = self._masks(self._batch.alive) & ~self.lanes
        self._check(label, [each for each, _ in parts])
        self._places: dict[Name, Value] = {ABSENT: self._absent}
        for part, active in parts:
            lanes, steps, masks = lanes_at(label_of(part)), steps_at(label_of(part)), self._masks(active.in_root)
            self._places[lanes] = self._places.get(lanes, 0) | masks
            self._places[steps] = np.maximum(self._places.get(steps, 0), np.uint64(part.steps) * (masks != 0))
        self._holders = [holder for part in parts for holder in self._frames(*part)]

    def _check(self, label: Label, sets: list[ThreadSet]) -> None:
        frontier = {each.label for each in self._kernel.pieces.by_label[label].frontier} if self._others else set()
        if not frontier.issuperset(map(label_of, sets[1:])):
            raise Unforeseen
        # Compiled code has one frame for each call in the text, and gives back a new one, which others cannot join.
        frames = {each.frame.path[:end] for each in sets for end in range(2, len(each.frame.path) + 1, 2)}
        if len({path[::2] for path in frames}) < len(frames) or (frames and (self._absent * (self.lanes != 0)).any()):
            raise Unforeseen

    def _masks(self, lanes: Value) -> Value:
        return ballot(self._geometry.by_warps(lanes, is_mask=True))

    def _companions(self, is_leaving: Value) -> Iterator[tuple[ThreadSet, ActiveMask]]:
        for other in (each for sets in self._batch.ready.waiting.values() for each in sets):
            chosen = other.active.lanes.from_root(self._geometry.by_blocks(is_leaving))
            if (part := other.active.where(np.atleast_2d(chosen))).count:
                yield other, part

    def _frames(self, threads: ThreadSet, active: ActiveMask) -> Iterator[_Holder]:
        live = threads.block.live
        while caller := threads.frame.caller:
            yield _Holder(threads, self._kernel.pieces.by_label[label_of(threads)].activation.base, live, active)
            threads, live = caller, caller.block.kept
        yield _Holder(threads, 0, live, active)

    def may_pass_barriers(self) -> Array | bool:
        """For each warp, whether all of its block's threads that are left are here."""
        if any(each.any() for each in self._batch.arrived.values()):
            return False
        if not self._absent.any():
            return True
        blocks, warps, _ = self._geometry.in_warps
        is_whole: Array = np.asarray(expand(np.asarray(self._absent), (blocks, warps, 1)).max(axis=(1, 2)) == 0)
        return is_whole.take(self.rows // warps)

    def slot(self, register: int) -> tuple[Value, Value]:
        """Its value, and the threads to which that matters."""
        found, owners = None, np.False_
        for threads, base, live, active in self._holders:
            if register >= base and live >> register - base & 1:
                value = threads.active.lanes.to_root(bits_of(threads.read(register - base)))
                found = value if found is None else select(value, found, active.in_root)
                owners = owners | active.in_root
        return found, owners

    def register(self, name: Name, register: FrameSlot) -> Array:
        """It broadcasts to `[block, warp, lane]`."""
        if isinstance(name, int):
            value = self._in_slot(name, register)
        elif question := self._kernel.questions.by_name.get(name):
            value = self._geometry.by_warps(question(self._kernel.everyone(self._batch)))
        else:
            value = self._places.get(name, 0)
        return np.array(value, register.dtype, ndmin=3, copy=None)[..., : None if register.varies else 1]

    def _in_slot(self, name: int, register: FrameSlot) -> Value:
        value, owners = self.slot(name)
        if value is None:
            return 0
        if value.dtype != register.dtype:
            raise Unforeseen
        value = self._geometry.by_warps(value)
        if register.varies or not value.ndim or value.shape[2] == 1:
            return value
        value, owners = np.broadcast_arrays(value, self._geometry.by_warps(owners, is_mask=True))
        first = np.take_along_axis(value, owners.argmax(axis=2, keepdims=True), axis=2)
        if (owners & (value != first)).any():
            raise Unforeseen
        return first

    def leave(self) -> None:
        """The threads themselves are in no queue."""
        ready = self._batch.ready
        for other, part in self._others:
            if part.count < other.active.count:
                ready.at(other.position).append(other.fork(other.active.without(part)))
            ready.at(other.position).remove(other)
            if not ready.at(other.position):
                ready.take(other.position)
