"""Tells the race detector of the accesses to LDS and global memory, and of barriers."""

import numpy as np

from wavecheck.backends.amdgpu.machine.access import Segment
from wavecheck.backends.amdgpu.machine.checkers import Checker
from wavecheck.backends.amdgpu.machine.code import Code, Step
from wavecheck.backends.amdgpu.machine.state import BatchState, Scoreboards
from wavecheck.backends.amdgpu.machine.wave_set import WaveSet
from wavecheck.backends.simt.access_log import Role
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import AccessKind
from wavecheck.backends.simt.races import RaceDetector

_LONGEST_SPIN = 24  # instructions in a loop that only waits


class WaveRaces(Checker):
    def __init__(self, detector: RaceDetector, code: Code, waves_in_group: int) -> None:
        self._detector = detector
        wave_size = code.processor.wave_size
        self._items = np.arange(waves_in_group * wave_size, dtype=np.int16).reshape(-1, wave_size)
        self._known: tuple[Array | None, Array] = None, self._items  # the waves that ran last, and their items
        self._code, self._roles = code, dict[tuple[int, AccessKind], Role]()

    def passed_barrier(self, batch: BatchState, scoreboards: Scoreboards) -> None:
        if not self._detector.is_full:
            groups = batch.group_of_wave[batch.rows(sum(each for _, each in scoreboards))]
            self._detector.barrier(np.bincount(groups).nonzero()[0])

    def executed(self, step: Step, waves: WaveSet) -> None:
        for access in waves.accesses if not self._detector.is_full else ():
            if access.segment in (Segment.GLOBAL, Segment.LDS):
                if self._known[0] is not waves.numbers:
                    self._known = waves.numbers, self._items.take(waves.numbers[:, 0], axis=0, mode="wrap")
                lanes, items = access.lanes, self._known[1]
                self._detector.record(
                    self._role(step, access.kind, waves.mode),
                    access.segment is Segment.LDS,
                    step.address,
                    access.size,
                    waves.groups,
                    items if lanes else items[:, :1],
                    access.addresses,
                    access.values,
                    None if lanes is None or lanes.full else lanes.active,
                )

    def _role(self, step: Step, kind: AccessKind, mode: int) -> Role:
        if (step.address, kind) not in self._roles:
            self._roles[step.address, kind] = role_of(self._code, step, kind, mode)
        return self._roles[step.address, kind]


def role_of(code: Code, step: Step, kind: AccessKind, mode: int) -> Role:
    usage = step.usage
    if kind is AccessKind.STORE:
        return Role.ATOMIC if usage.is_coherent else Role.STORE
    if usage.writes and _is_in_spin_loop(code, step.address, mode):
        return Role.POLL
    if kind is AccessKind.ATOMIC:
        return Role.EXCHANGE if usage.writes else Role.ATOMIC
    return Role.POLL if usage.is_coherent else Role.LOAD


def _is_in_spin_loop(code: Code, address: int, mode: int) -> bool:
    """Within a work-group, an atomic load looks like any other. But no other is repeated in place to no end."""
    ahead = code.steps_from(address, mode, _LONGEST_SPIN)
    latch = next((each for each in ahead if each.target is not None and each.target <= address), None)
    if latch is None or latch.target is None:
        return False
    loop = [each for each in code.steps_from(latch.target, mode, _LONGEST_SPIN) if each.address < latch.next]
    moves_on = any(each.usage.writes & ahead[0].usage.reads for each in loop)
    accesses = [each for each in loop if each.is_event and each.touches]
    has_barrier = any(each.instruction and each.instruction.opcode.has("barrier") for each in loop)
    return loop[-1].next == latch.next and len(accesses) == 1 and not (moves_on or has_barrier)
