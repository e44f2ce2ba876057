"""Each `wgmma` that has not been waited for. It takes effect at once, but nothing may touch its sums or its factors."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from wavecheck.backends.ptx.machine.access import MemoryObserver, MemoryOperation
from wavecheck.backends.ptx.machine.lanes import ActiveMask, LaneLayout
from wavecheck.backends.ptx.machine.spaces import SHARED, Spaces
from wavecheck.backends.ptx.semantics.matrices import ROW_BYTES
from wavecheck.backends.ptx.types import Value
from wavecheck.backends.simt.faults import FaultKind
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import AccessKind, expand


class _Reads(NamedTuple):
    """Rows of a factor in shared memory. The arrays are flat, and alike in size."""

    threads: Array
    groups: Array
    rows: Array


def _rows(lanes: LaneLayout, addresses: Array) -> Array:
    return expand(lanes.blocks.astype(np.int64) << 32 | (addresses // ROW_BYTES).astype(np.int64), lanes.shape).ravel()


class AsyncProducts(MemoryObserver):
    """A thread's groups count from 1, in the order of their commits."""

    def __init__(self, lanes: LaneLayout) -> None:
        self._open = np.ones(lanes.size, np.uint32)  # by thread: the group that the next commit closes
        self._finished = np.zeros(lanes.size, np.uint32)
        self._reads: list[_Reads] = []

    @classmethod
    def of(cls, spaces: Spaces, lanes: LaneLayout) -> Self:
        if not (found := next((each for each in spaces.observers if isinstance(each, cls)), None)):
            spaces.observers.insert(0, found := cls(lanes))
        return found

    def open_group(self, active: ActiveMask) -> Value:
        return self._open[active.lanes.numbers]

    def reading(self, lanes: LaneLayout, addresses: Array) -> None:
        threads = lanes.numbers.ravel()
        self._reads.append(_Reads(threads, self._open[threads], _rows(lanes, addresses)))

    def commit(self, lanes: LaneLayout) -> None:
        self._open[lanes.numbers] += 1

    def wait(self, lanes: LaneLayout, left: int) -> None:
        """For all but the last `left` groups."""
        threads = lanes.numbers
        self._finished[threads] = np.maximum(self._finished[threads], self._open[threads].astype(int) - 1 - left)
        pending = ((reads, reads.groups > self._finished[reads.threads]) for reads in self._reads)
        self._reads = [_Reads(*(part[kept] for part in reads)) for reads, kept in pending if kept.any()]

    def require_finished(self, active: ActiveMask, groups: Value) -> None:
        if groups.any() and (early := active.listed(groups > self._finished[active.lanes.numbers])).any():
            message = "a register is read before the wgmma.wait_group that covers the wgmma that writes it"
            raise active.exact.fault(FaultKind.WAIT, message, int(early.argmax()))

    def lets_go(self) -> bool:
        return True

    def guards_shared(self) -> bool:
        return bool(self._reads)

    def accessed(self, access: MemoryOperation, lanes: LaneLayout, addresses: Array, values: Sequence[Value]) -> None:
        if access.space != SHARED or access.kind is AccessKind.LOAD or not self._reads:
            return
        if (early := np.isin(_rows(lanes, addresses), np.concatenate([each.rows for each in self._reads]))).any():
            index = int(early.argmax())
            action = f"{access.kind.name.lower()} at shared address {expand(addresses, lanes.shape).flat[index]:#x}"
            raise lanes.fault(FaultKind.WAIT, f"{action}, before the wait for the wgmma that reads there", index)
