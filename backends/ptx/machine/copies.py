"""Copies into shared memory that have not been waited for. They take effect at once, but nothing may touch them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wavecheck.backends.ptx.machine.access import MemoryObserver, MemoryOperation
from wavecheck.backends.ptx.machine.code import WORD
from wavecheck.backends.ptx.machine.lanes import ActiveMask, LaneLayout, Subset
from wavecheck.backends.ptx.machine.spaces import SHARED, Spaces
from wavecheck.backends.ptx.types import Value
from wavecheck.backends.simt.faults import FaultKind
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import expand

_NEVER = 1 << 62  # the group of a copy that only an mbarrier tracks, and the mbarrier of one that has none


class Repeated(LaneLayout):
    """One thread, as many times over as it makes accesses at once."""

    def __init__(self, root: LaneLayout, thread: int, count: int) -> None:
        super().__init__(1, count)
        self._root, self._thread = root, thread

    @property
    def root(self) -> LaneLayout:
        return self._root

    def _numbering(self, name: str) -> Array:
        return np.full(self.shape, expand(getattr(self._root, name), self._root.shape).flat[self._thread])


@dataclass
class _Copy:
    """One store of some threads. Each array has the shape of `lanes`."""

    access: MemoryOperation
    lanes: LaneLayout
    addresses: Array
    values: Sequence[Value]
    groups: Array
    mbarriers: Array
    is_pending: Array
    outlived_barrier: Array

    @property
    def blocks(self) -> Array:
        return expand(self.lanes.blocks, self.lanes.shape)


def _words(access: MemoryOperation, addresses: Array) -> Array:
    return (addresses // WORD).astype(np.intp)[..., None] + np.arange(-(-access.size * access.elements // WORD))


class AsyncCopies(MemoryObserver):
    def __init__(self, spaces: Spaces, lanes: LaneLayout) -> None:
        self._spaces, self._copies, self._is_copying = spaces, list[_Copy](), False
        self._committed = np.zeros(lanes.size, np.int64)  # groups, by thread
        self._incoming = np.zeros((lanes.shape[0], 1), np.int32)  # copies to each word; the last is beyond them all

    @classmethod
    def of(cls, spaces: Spaces, lanes: LaneLayout) -> "AsyncCopies":
        """A batch that copies nothing has none."""
        if not (found := next((each for each in spaces.observers if isinstance(each, cls)), None)):
            spaces.observers.insert(0, found := cls(spaces, lanes))
        return found

    def start(
        self, access: MemoryOperation, active: ActiveMask, addresses: Value, values: list[Value], mbarrier: Value = None
    ) -> None:
        lanes, self._is_copying = active.exact, True
        self._spaces.perform(access, active, addresses, values)
        self._is_copying = False
        addresses = active.listed(addresses).reshape(lanes.shape)
        never, is_bulk = np.full(lanes.shape, _NEVER), mbarrier is not None
        groups = never if is_bulk else self._committed[lanes.numbers]
        mbarriers = active.listed(mbarrier).reshape(lanes.shape).astype(np.int64) if is_bulk else never
        values = [active.narrow(each) for each in values]
        copy = _Copy(
            access, lanes, addresses, values, groups, mbarriers, np.ones(lanes.shape, bool), np.zeros(lanes.shape, bool)
        )
        words = _words(access, addresses)
        if (lacking := int(words.max()) + 2 - self._incoming.shape[1]) > 0:
            self._incoming = np.pad(self._incoming, ((0, 0), (0, max(lacking, self._incoming.shape[1]))))
        np.add.at(self._incoming, (copy.blocks[..., None], words), np.int32(1))
        self._copies.append(copy)

    def commit(self, lanes: LaneLayout) -> None:
        self._committed[lanes.numbers] += 1

    def passed_barrier(self, blocks: Array) -> None:
        for copy in self._copies:
            copy.outlived_barrier |= np.isin(copy.blocks, blocks)

    def wait(self, lanes: LaneLayout, left: int) -> None:
        """For all but the last `left` groups. A barrier before the wait does not show a copy to other threads."""
        finished = np.zeros_like(self._committed)
        finished[lanes.numbers] = self._committed[lanes.numbers] - left
        for copy in list(self._copies):
            if (late := self._finish(copy, copy.groups < finished[copy.lanes.numbers]) & copy.outlived_barrier).any():
                part = Subset(copy.lanes, late)
                news = [~part.take(each) for each in copy.values]  # a store of the same value would be no race
                for observer in (each for each in self._spaces.observers if each is not self):
                    observer.accessed(copy.access, part, part.take(copy.addresses), news)

    def track(self, active: ActiveMask, mbarrier: Value) -> None:
        """Let an mbarrier stand for all that these threads have begun."""
        by_thread = np.full(len(self._committed), _NEVER)
        by_thread[active.exact.numbers.ravel()] = active.listed(mbarrier)
        for copy in self._copies:
            copy.mbarriers = np.where(copy.mbarriers == _NEVER, by_thread[copy.lanes.numbers], copy.mbarriers)

    def completed(self, blocks: Array, mbarriers: Array) -> None:
        """Threads of these blocks have seen a phase of these mbarriers end."""
        seen = np.unique(blocks << 32 | mbarriers.astype(np.int64))
        for copy in list(self._copies):
            self._finish(copy, np.isin(copy.blocks << 32 | copy.mbarriers, seen))

    def _finish(self, copy: _Copy, chosen: Array) -> Array:
        done: Array = chosen & copy.is_pending
        np.add.at(self._incoming, (copy.blocks[done][:, None], _words(copy.access, copy.addresses[done])), np.int32(-1))
        copy.is_pending &= ~done
        if not copy.is_pending.any():
            self._copies = [each for each in self._copies if each is not copy]
        return done

    def lets_go(self) -> bool:
        return True

    def guards_shared(self) -> bool:
        return bool(self._copies)

    def accessed(self, access: MemoryOperation, lanes: LaneLayout, addresses: Array, values: Sequence[Value]) -> None:
        if access.space != SHARED or self._is_copying or not self._copies:
            return
        words = np.minimum(_words(access, addresses), self._incoming.shape[1] - 1)
        if (early := self._incoming[lanes.blocks[..., None], words].any(axis=2)).any():
            index = int(expand(np.asarray(early), lanes.shape).argmax())
            action = f"{access.kind.name.lower()} at shared address {expand(addresses, lanes.shape).flat[index]:#x}"
            raise lanes.fault(FaultKind.WAIT, f"{action}, before the wait for the cp.async that writes there", index)
