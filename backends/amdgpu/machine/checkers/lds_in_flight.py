"""Finds a wave that reads LDS while it is still being written: by another wave, or by a load into LDS."""

import numpy as np

from wavecheck.backends.amdgpu.machine.access import MemoryAccess, Segment
from wavecheck.backends.amdgpu.machine.checkers import Checker
from wavecheck.backends.amdgpu.machine.code import Step
from wavecheck.backends.amdgpu.machine.scoreboard import Queue, spell_wait
from wavecheck.backends.amdgpu.machine.state import BatchState, Scoreboards
from wavecheck.backends.amdgpu.machine.wave_set import WaveSet, only
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import AccessKind


def _missing_wait(access: MemoryAccess, byte: int, message: str) -> Fault:
    assert access.lanes
    return Fault(
        FaultKind.WAIT, message, *divmod(int(access.lanes.indices[byte // access.size]), access.lanes.shape[1])
    )


def _overlap(one: tuple[int, int], other: tuple[int, int]) -> bool:
    """Most kernels load into one part of LDS while they read another, and comparing each byte is slow."""
    return one[0] < other[1] and other[0] < one[1]


class LoadsIntoLds(Checker):
    """They count as vector loads, so even the wave's own LDS instructions overtake them."""

    def __init__(self) -> None:
        self._has_seen_one = False

    def executed(self, step: Step, waves: WaveSet) -> None:
        for access in waves.accesses:
            if access.segment is Segment.LDS and step.operations[-1][0] is Queue.LOAD:
                self._has_seen_one = True
            elif access.segment is Segment.LDS and self._has_seen_one:
                self._check(access, waves)

    def _check(self, access: MemoryAccess, waves: WaveSet) -> None:
        batch = waves.batch
        for board, members in waves.scoreboards:
            for later, operation in enumerate(reversed(board.queues[Queue.LOAD])):
                for store in (each for each in operation.lds_stores if _overlap(each.span(), access.span())):
                    readers, keys = access.bytes_touched(batch.wave_numbers[:, 0])
                    early = np.isin(keys, store.bytes_touched(batch.wave_numbers[:, 0])[1])
                    if (early := early & np.isin(readers, batch.rows(members))).any():
                        wait, load = spell_wait(batch.processor, Queue.LOAD, later), operation.address
                        message = f"LDS is accessed before the {wait} that covers {batch.code.cite(load)}"
                        raise _missing_wait(access, int(early.argmax()), message)


class StoresInFlight(Checker):
    """Knows the bytes whose stores nothing had waited for at their work-group's latest barrier."""

    def __init__(self) -> None:
        self._table: Array = np.empty((3, 0), np.intp)  # rows: keys (sorted), waves, instruction addresses
        self._at_signal: Scoreboards = []  # of a split barrier, after which the others may pass at any time

    def lets_go(self, batch: BatchState) -> bool:
        """Compiled code is known to wait for its stores before a barrier."""
        return not self._table.size

    def passed_barrier(self, batch: BatchState, scoreboards: Scoreboards) -> None:
        groups, parts, passing = batch.group_of_wave, [self._table], sum(members for _, members in scoreboards)
        if self._table.size:
            parts = [self._table[:, ~np.isin(self._table[0] >> 32, groups[batch.rows(passing)])]]
        signalled, self._at_signal = only(self._at_signal, passing), only(self._at_signal, ~passing)
        for board, members in signalled or scoreboards:
            for operation in (*board.queues[Queue.LDS], *board.queues[Queue.LOAD]):
                for store in operation.lds_stores:
                    writers, keys = store.bytes_touched(groups)
                    rows = np.stack([keys, writers, np.full(len(keys), operation.address)])
                    parts.append(rows[:, np.isin(writers, batch.rows(members))])
        table = np.concatenate(parts, axis=1)
        self._table = table[:, table[0].argsort(kind="stable")]

    def executed(self, step: Step, waves: WaveSet) -> None:
        if step.usage.signals_barrier:
            self._at_signal += waves.scoreboards
        for access in waves.accesses if self._table.size else ():
            if access.segment is Segment.LDS and access.kind is AccessKind.LOAD:
                readers, keys = access.bytes_touched(waves.batch.group_of_wave)
                found, writers, addresses = self._table.take(self._table[0].searchsorted(keys), axis=1, mode="clip")
                for byte in np.flatnonzero((found == keys) & (writers != readers))[:1].tolist():
                    store = waves.batch.code.cite(int(addresses[byte]))
                    message = f"another wave passed the barrier with no s_waitcnt for {store}, which this reads"
                    raise _missing_wait(access, byte, message)
