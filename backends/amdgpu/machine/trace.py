"""Prints each instruction of one wave, with what it changed."""

from collections.abc import Callable

import numpy as np

from wavecheck.backends.amdgpu.isa.model import SCC
from wavecheck.backends.amdgpu.machine.access import MemoryAccess
from wavecheck.backends.amdgpu.machine.code import Step
from wavecheck.backends.amdgpu.machine.registers import name_of
from wavecheck.backends.amdgpu.machine.state import BatchState
from wavecheck.backends.amdgpu.machine.wave_set import WaveSet
from wavecheck.backends.simt.display import format_lanes
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import AccessKind, expand

_EFFECTS_COLUMN = 64


def show_register(batch: BatchState, register: int, values: Array, wave: int) -> str:
    """One wave's value of a register. A lane that still holds its garbage shows as `?`."""
    if register == SCC:
        return str(int(values.item()))
    garbage = batch.registers.initial(register)[wave]
    return format_lanes(expand(values, garbage.shape), values != garbage)


class Tracer:
    """An observer for `Batch`. `wave` counts within the batch."""

    def __init__(self, wave: int, show: Callable[[str], object]) -> None:
        self._wave, self._show = wave, show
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
        effects += filter(None, (_show_store(access, row) for access in waves.accesses))
        if step.address not in self._texts:
            self._texts[step.address] = batch.code.text(step.address)
        text = self._texts[step.address]
        self._show(f"{text:<{_EFFECTS_COLUMN}} ; {', '.join(effects)}" if effects else text)


def _show_store(access: MemoryAccess, row: int) -> str:
    lanes = access.lanes
    if not (access.values and lanes and (active := expand(lanes.active, lanes.shape)[row]).any()):
        return ""
    arrays = (access.addresses, *access.values)
    places, *values = (format_lanes(expand(each, lanes.shape)[row], active) for each in arrays)
    return (
        f"{access.segment}({places}) {'updated with' if access.kind is AccessKind.ATOMIC else '='} {' : '.join(values)}"
    )
