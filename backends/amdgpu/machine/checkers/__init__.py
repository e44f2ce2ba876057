"""Checkers watch what instructions do, and raise `Fault`. No instruction knows of them."""

from wavecheck.backends.amdgpu.machine.code import Step
from wavecheck.backends.amdgpu.machine.state import BatchState, Scoreboards
from wavecheck.backends.amdgpu.machine.wave_set import WaveSet


class Checker:
    """Each event is ignored unless a subclass takes it."""

    def executed(self, step: Step, waves: WaveSet) -> None:
        """An instruction has accessed memory, controlled a cache or waited. `waves.accesses` has what it touched."""

    def passed_barrier(self, batch: BatchState, scoreboards: Scoreboards) -> None:
        """Whole work-groups have, with these operations outstanding."""

    def watched_waves(self, batch: BatchState) -> int:
        """The set whose barriers and accesses to global memory or LDS it must see, so compiled code leaves them out."""
        return -1
