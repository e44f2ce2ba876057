"""A batch of waves: their registers, their memories, and what became of them.

    batch = Batch(Code(processor, image), waves=8, memory=..., lds=..., scratch=..., trial_ids=np.arange(8))
    batch.set(VGPR + 0, arguments)
    batch.run(image.addresses["f"])
    batch.get(VGPR + 0), batch.faults, batch.executed

Each wave belongs to a trial. Trials share nothing, and a fault ends only its own.
"""

from collections.abc import Callable

import numpy as np

from wavecheck.backends.amdgpu.machine.checkers import Checker
from wavecheck.backends.amdgpu.machine.checkers.lds_in_flight import LoadsIntoLds, StoresInFlight
from wavecheck.backends.amdgpu.machine.checkers.split_barriers import SplitBarriers
from wavecheck.backends.amdgpu.machine.code import Code
from wavecheck.backends.amdgpu.machine.scheduler import Attachments, Observer, WaveScheduler
from wavecheck.backends.amdgpu.machine.state import BatchState
from wavecheck.backends.amdgpu.machine.wave_set import Action, Jump, WaveSet
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import Memory


def leave_code(waves: WaveSet) -> Jump:
    raise Fault(FaultKind.ILLEGAL, "the wave has left the code")


class Batch(BatchState):
    code: Code

    def __init__(
        self,
        code: Code,
        waves: int,
        memory: Memory,
        lds: Memory,
        scratch: Memory,
        trial_ids: Array | None = None,
        groups: Array | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(code, waves, memory, lds, scratch, trial_ids, groups, seed)
        self.hooks: dict[int, Action] = {}  # each runs before the instruction at its address; a jump skips that
        self.outside: Action = leave_code  # runs in place of an instruction, at any address that is not in the code
        self.observer: Observer | None = None
        self.checkers: list[Checker] = [LoadsIntoLds()]
        if code.processor.has("split-barriers"):
            self.checkers.append(SplitBarriers(self))
        self.stores_in_flight: StoresInFlight | None = StoresInFlight()  # None if barriers need not order LDS
        self.scheduler_type: Callable[[Batch, Code, Attachments, int], WaveScheduler] = WaveScheduler
        self._scheduler: WaveScheduler | None = None

    @property
    def waves(self) -> WaveSet | None:
        """Those that are running, for a `Memory` that wants to know their `pc` or their latest access."""
        return self._scheduler.running if self._scheduler else None

    def run(self, entry: int) -> None:
        """Run until every wave has ended or lost its trial. An instruction that we lack raises `Unsupported`."""
        self.forbidden = self.budget.beyond(self.processor)
        checkers = [*self.checkers, *filter(None, [self.stores_in_flight])]
        attachments = Attachments(self.hooks, self.outside, self.observer, checkers)
        self._scheduler = self.scheduler_type(self, self.code, attachments, entry)
        self._scheduler.run()
        if self.keeps_registers:
            with np.errstate(all="ignore"):
                self.registers.spell_out()
        self.unshared.clear()
        self._scheduler = None
