"""Checkers watch what instructions do, and raise `Fault`. No instruction knows of them."""

from wavecheck.backends.amdgpu.machine.code import Step
from wavecheck.backends.amdgpu.machine.state import BatchState, Scoreboards
from wavecheck.backends.amdgpu.machine.wave_set import WaveSet
from wavecheck.backends.simt.masks import Array


class Checker:
    """Each event is ignored unless a subclass takes it."""

    def executed(self, step: Step, waves: WaveSet) -> None:
        """An instruction has accessed memory, controlled a cache or waited. `waves.accesses` has what it touched."""

    def passed_barrier(self, batch: BatchState, scoreboards: Scoreboards) -> None:
        """Whole work-groups have, with these operations outstanding."""

    def lets_go(self, batch: BatchState) -> bool:
        """Whether waves may go into compiled code now, where it does not see them."""
        return True

    def took_back(self, rows: Array) -> None:
        """Some waves have come out of compiled code."""
