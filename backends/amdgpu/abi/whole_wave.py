"""A whole-wave function as a subject of verification. It runs in all lanes, and is told which were active."""

import numpy as np

from wavecheck.backends.amdgpu.abi.callee import CalleeSubject
from wavecheck.backends.amdgpu.abi.rewrites import is_lane_local
from wavecheck.backends.amdgpu.abi.run import TrialRun
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.trials import Trials


class WholeWaveSubject(CalleeSubject):
    """The IR runs only in the active lanes. Where the others would matter, there must be none."""

    def prepare(self, trials: Trials) -> None:
        super().prepare(trials)
        trials.arguments[0] = [np.ones(len(trials.trial), np.uint64)]
        if not is_lane_local(self.function):
            size = self.setting.wave_size
            _, waves, counts = np.unique(
                trials.trial << 16 | trials.item // size, return_inverse=True, return_counts=True
            )
            vars(trials).update(vars(trials.only(counts[waves] == size)))
            self.unchecked.add("lanes that are inactive at the call of a whole-wave function")

    def enter(self, run: TrialRun) -> int:
        if not is_lane_local(self.function) and not run.active.all():
            raise Unsupported("a whole-wave function that is undefined in some lanes")
        return super().enter(run)
