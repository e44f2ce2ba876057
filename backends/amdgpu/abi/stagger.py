"""Holds back half of each work-group's waves. In lockstep, a barrier that is missing or misplaced would not show."""

from collections.abc import Iterable

import numpy as np

from wavecheck.backends.amdgpu.abi.run import TrialRun
from wavecheck.backends.amdgpu.machine.wave_set import Action, Jump, WaveSet

DETOUR = 1 << 60  # the scheduler runs the lowest address first, so waves that are sent this far up must wait


class Stagger:
    """At each of some addresses, late waves wait until the others have ended or reached a barrier."""

    def __init__(self, run: TrialRun, addresses: Iterable[int], outside: Action) -> None:
        self._late = (run.wave_in_group + run.trial_ids // 2) % 2 == 1
        self._late &= np.bincount(run.trial_ids)[run.trial_ids] > 1
        self._has_waited = np.zeros_like(self._late)
        self._addresses, self._outside = set(addresses), outside
        run.batch.hooks = dict.fromkeys(self._addresses, self._hold_back) | run.batch.hooks
        run.batch.outside = self._release

    def _hold_back(self, waves: WaveSet) -> Jump:
        held = (self._late & ~self._has_waited)[waves.numbers]
        self._has_waited[waves.numbers] = held | (self._has_waited[waves.numbers] & held.any())
        return waves.pc + held * DETOUR if held.any() else None

    def _release(self, waves: WaveSet) -> Jump:
        return waves.pc - DETOUR if waves.pc - DETOUR in self._addresses else self._outside(waves)
