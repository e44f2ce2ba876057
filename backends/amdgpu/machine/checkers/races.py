"""Races between the waves of a work-group."""

import numpy as np

from wavecheck.backends.amdgpu.machine.access import Segment
from wavecheck.backends.amdgpu.machine.checkers import Checker
from wavecheck.backends.amdgpu.machine.code import Step
from wavecheck.backends.amdgpu.machine.state import BatchState, Scoreboards
from wavecheck.backends.amdgpu.machine.wave_set import WaveSet
from wavecheck.backends.simt.faults import Fault
from wavecheck.backends.simt.races import RaceDetector


class Races(Checker):
    def __init__(self, detector: RaceDetector) -> None:
        self._detector = detector

    def passed_barrier(self, batch: BatchState, scoreboards: Scoreboards) -> None:
        self._detector.barrier(np.unique(batch.group_of_wave[batch.rows(sum(each for _, each in scoreboards))]))

    def executed(self, step: Step, waves: WaveSet) -> None:
        for access in waves.accesses:
            if access.segment is Segment.LDS and access.lanes:
                groups, numbers, addresses = map(access.listed, (waves.groups, waves.numbers, access.addresses))
                try:
                    self._detector.record(access.kind, groups, numbers, addresses, access.size, step.address)
                except Fault as fault:
                    fault.index, fault.lane = divmod(int(access.lanes.indices[fault.index]), waves.shape[1])
                    raise
