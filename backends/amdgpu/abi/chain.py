"""A chain function as a subject of verification. It never returns: it jumps to the next one, or ends its wave."""

import numpy as np

from wavecheck.backends.amdgpu.abi.callee import CalleeSubject
from wavecheck.backends.amdgpu.abi.calling import FIRST_CHAIN_VGPR
from wavecheck.backends.amdgpu.abi.run import TrialRun
from wavecheck.backends.amdgpu.abi.subject import ROOM_ABOVE_FRAMES
from wavecheck.backends.amdgpu.machine.registers import AGPR, VGPR
from wavecheck.backends.simt.sparse import Array
from wavecheck.backends.trials import Failure, Leaves


class ChainSubject(CalleeSubject):
    private_room = ROOM_ABOVE_FRAMES
    kept_when_inactive = range(VGPR + FIRST_CHAIN_VGPR, AGPR)

    def _stack(self, run: TrialRun) -> Array:
        return np.zeros(len(run.trial_ids), np.int64)

    def _link(self, run: TrialRun) -> None:
        """It gets no stack pointer and no return address."""

    def preserved_registers(self) -> frozenset[int]:
        if not self.function.convention.endswith("_preserve"):
            return frozenset()
        passed = (
            home.number for each in self.signatures.values() for argument in each.arguments for home in argument.homes
        )
        return frozenset(self.kept_when_inactive).difference(passed)

    def leave(self, run: TrialRun) -> tuple[Leaves, dict[int, Failure]]:
        if not self.signatures or "amdgcn.init.whole.wave" in self.reach.intrinsics:  # no lane is left to protect
            return [], {}
        return [], {trial: failure for trial, failure in self._breaches(run) if trial in run.chained}
