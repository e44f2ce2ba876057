"""Prints each instruction of one wave, with what it changed."""

from collections.abc import Callable

import numpy as np

from wavecheck.backends.amdgpu.isa.model import SCC
from wavecheck.backends.amdgpu.machine.code import Step
from wavecheck.backends.amdgpu.machine.registers import name_of
from wavecheck.backends.amdgpu.machine.state import BatchState
from wavecheck.backends.amdgpu.machine.wave_set import WaveSet
from wavecheck.backends.simt.display import format_lanes
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import AccessKind, expand
from wavecheck.backends.simt.trace import Tracer, at_line


def show_register(batch: BatchState, register: int, values: Array, wave: int) -> str:
    """One wave's value of a register. A lane that still holds its garbage shows as `?`."""
    if register == SCC:
        return str(int(values.item()))
    garbage = batch.registers.initial(register)[wave]
    return format_lanes(expand(values, garbage.shape), values != garbage)


class WaveTracer(Tracer):
    """An observer for `Batch`. `wave` counts within the batch."""

    def __init__(self, wave: int, show: Callable[[str], object]) -> None:
        super().__init__(show)
        self._wave = wave
        self._texts: dict[int, str] = {}

    def __call__(self, step: Step, waves: WaveSet, changes: dict[int, Array]) -> None:
        rows = np.flatnonzero(waves.numbers == self._wave)
        if not len(rows):
            return
        batch, row, effects = waves.batch, int(rows[0]), []
        for register, before in sorted(changes.items()):
            old, new = (values[row % len(values)] for values in (before, waves.registers[register]))
            if register == SCC or (old != new).any():
                effects.append(
                    f"{name_of(register, batch.processor)} = {show_register(batch, register, new, self._wave)}"
                )
        for access in waves.accesses:
            if access.values and access.lanes:
                arrays = (
                    expand(each, waves.shape)[row] for each in (access.lanes.active, access.addresses, *access.values)
                )
                self.note_store(access.segment, *arrays, is_atomic=access.kind is AccessKind.ATOMIC)
        if step.address not in self._texts:
            place = batch.code.image.place_of(step.address)
            self._texts[step.address] = at_line(place, batch.code.text(step.address))
        self.print(self._texts[step.address], effects)
