"""Finds a wave that waits at a split barrier which it has not signalled, and which can therefore never open."""

import numpy as np

from wavecheck.backends.amdgpu.machine.checkers import Checker
from wavecheck.backends.amdgpu.machine.code import Step
from wavecheck.backends.amdgpu.machine.state import BatchState
from wavecheck.backends.amdgpu.machine.wave_set import WaveSet
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.masks import Array


class SplitBarriers(Checker):
    def __init__(self, batch: BatchState) -> None:
        groups = batch.group_of_wave
        self._is_alone = np.bincount(groups)[groups] == 1  # then both instructions do nothing
        self._has_signalled = np.zeros(batch.count, np.bool_)

    def took_back(self, rows: Array) -> None:
        self._has_signalled[rows] = True  # compiled code is known to signal before each wait

    def executed(self, step: Step, waves: WaveSet) -> None:
        numbers = waves.numbers[:, 0]
        if step.usage.signals_barrier:
            self._has_signalled[numbers] = True
        elif step.instruction and step.instruction.opcode.operation == "s_barrier_wait":
            stuck = ~(self._has_signalled | self._is_alone)[numbers]
            self._has_signalled[numbers] = False
            if stuck.any():
                raise Fault(
                    FaultKind.DEADLOCK, "the wave waits at a barrier that it has not signalled", int(stuck.argmax())
                )
