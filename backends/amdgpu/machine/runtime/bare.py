"""Runs a program that has no descriptor, over dirty registers and LDS, and reports what it left of them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import numpy as np

from wavecheck.backends.amdgpu.isa.model import EXEC, M0, TTMP, VCC
from wavecheck.backends.amdgpu.machine.batch import Batch
from wavecheck.backends.amdgpu.machine.entry import Waves
from wavecheck.backends.amdgpu.machine.registers import AGPR, REGISTERS, VGPR, Budget, flat_scratch, name_of
from wavecheck.backends.amdgpu.machine.runtime.dispatch import AmdgpuDispatch, by_file
from wavecheck.backends.amdgpu.machine.runtime.loaded import Loaded
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.errors import InputError, Place
from wavecheck.backends.simt import masks
from wavecheck.backends.simt.display import format_ranges, runs_of
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.program import Dimensions, Outcome, Settings
from wavecheck.backends.simt.segments import LenientSegments, Segments

STATES = ("cleared", "holds new data", "holds old data")
_CLEARED, _NEW, _OLD = range(3)

Final = tuple[Batch, Segments]  # registers and LDS, after a run


class BareDispatch(AmdgpuDispatch):
    title = "the bare program"

    def __init__(
        self, loaded: Loaded, vgprs: int | None, grid: Dimensions, block: Dimensions, settings: Settings
    ) -> None:
        code = [segment for segment in loaded.image.segments if segment.executable]
        if not code:
            raise InputError("there is no code to run", Place(loaded.file.path))
        super().__init__(loaded, loaded.code, grid, block, loaded.memory(settings), settings)
        self.lds_size = settings.shared_bytes or loaded.processor.lds_bytes
        self.lds_type = LenientSegments if settings.residue else Segments
        self._start, self._budget = code[0].address, _budget(loaded.processor, vgprs)
        self._furthest_store = 0

    def enter(self, batch: Batch, waves: Waves) -> int:
        batch.budget, batch.resumes_halted_waves = self._budget, True
        batch.set(EXEC, masks.pack(waves.active), self.wave_size // 32)
        _set_registers(batch, self.settings.registers, self.waves_in_group)
        return self._start

    def launch(self) -> Outcome:
        outcome, excess = super().launch(), self._furthest_store - self.lds_size
        dropped = (
            f"stores went up to {excess} bytes past the end of LDS, and were dropped there, as hardware drops them"
        )
        return outcome._replace(notes=(*outcome.notes, dropped)) if excess > 0 else outcome

    def report(self, groups: Array, batch: Batch, lds: Segments) -> None:
        super().report(groups, batch, lds)
        if isinstance(lds, LenientSegments):
            self._furthest_store = max(self._furthest_store, lds.furthest)
            self._print_residue(groups, [(batch, lds), self._rerun(groups, inverted=True), self._rerun(groups, False)])

    def _rerun(self, groups: Array, inverted: bool) -> Final:
        """Over the inverse of the old data, or over other data."""
        batch, lds = self.prepare(groups, self.settings.seed + (not inverted))
        if inverted:
            batch.registers.initial = lambda register: ~batch.garbage(register)
            np.invert(lds.contents(), out=lds.contents())
        self.execute(batch, groups)
        return batch, lds

    def _print_residue(self, groups: Array, runs: Sequence[Final]) -> None:
        size, first = self.waves_in_group, runs[0][0]
        states = {
            name_of(register, first.processor): _states(*(batch.get(register) for batch, _ in runs))
            for register in _visible_registers(first.processor, first.budget)
        }
        lds_states = _states(*(lds.contents() for _, lds in runs))
        for index, group in enumerate(groups.tolist()):
            rows = range(index * size, (index + 1) * size)
            self.print_waves(
                group, [list(_wave_residue({name: each[row] for name, each in states.items()})) for row in rows]
            )
            lines = (f"{title}: {_byte_ranges(lds_states[index] == state)}" for state, title in enumerate(STATES))
            self.print_section(group, "LDS", lines)


def _budget(processor: Processor, vgprs: int | None) -> Budget:
    """Where VGPRs and AGPRs share one file, a count of VGPRs leaves none for AGPRs."""
    has_agprs = processor.has("mai-insts") and not (vgprs and processor.has("gfx90a-insts"))
    vgprs = vgprs or Budget().vgprs
    return Budget(vgprs=vgprs, agprs=vgprs * has_agprs)


def _set_registers(batch: Batch, values: Mapping[str, Sequence[int]], waves_in_group: int) -> None:
    """A work-group's waves take the values in turn, and the last value serves all the rest."""
    numbers = {name_of(register, batch.processor): register for register in range(REGISTERS)}
    for name, by_wave in values.items():
        if name not in numbers or name == "null":
            raise InputError(f"{batch.processor.name} has no 32-bit register '{name}'")
        if not 1 <= len(by_wave) <= waves_in_group or not all(-(1 << 31) <= each < 1 << 32 for each in by_wave):
            raise InputError(
                f"{name} needs 32-bit values, at most one for each of a work-group's {waves_in_group} waves"
            )
        words = np.pad([each % (1 << 32) for each in by_wave], (0, waves_in_group - len(by_wave)), mode="edge")
        batch.set(numbers[name], np.resize(words, batch.count))


def _visible_registers(processor: Processor, budget: Budget) -> list[int]:
    scratch = flat_scratch(processor)
    scalars = {*range(processor.addressable_sgprs), VCC, VCC + 1, *range(TTMP, M0 + 1), scratch, scratch + 1}
    return [*sorted(scalars), *range(VGPR, VGPR + budget.vgprs), *range(AGPR, AGPR + budget.agprs)]


def _states(one: Array, *others: Array) -> Array:
    """Whatever differs at the end depends on the old data. One of the other runs had its every bit inverted."""
    differs = np.any([one != other for other in others], axis=0)
    return np.where(differs, _OLD, np.where(one != 0, _NEW, _CLEARED))


def _wave_residue(states: dict[str, Array]) -> Iterator[str]:
    """A register is in the worst state of any of its lanes. Old data in just some of them is listed by lane."""
    partly_old = {name: lanes == _OLD for name, lanes in states.items() if lanes.max() == _OLD != lanes.min()}
    for state, title in enumerate(STATES):
        names = [name for name, lanes in states.items() if lanes.max() == state and name not in partly_old]
        parts = [_name_ranges(names)] if names else []
        if state == _OLD:
            lanes = {name: format_ranges(np.flatnonzero(old).tolist()) for name, old in partly_old.items()}
            parts += [f"{_name_ranges(list(same))} (lanes {text})" for text, same in groupby(lanes, lanes.__getitem__)]
        yield f"{title}: {', '.join(parts) or 'nothing'}"


def _name_ranges(names: list[str]) -> str:
    return ", ".join(
        format_ranges((int(name.removeprefix(prefix)) for name in run), prefix) if prefix else ", ".join(run)
        for prefix, run in by_file(names)
    )


def _byte_ranges(chosen: Array) -> str:
    ranges = list(runs_of(np.flatnonzero(chosen).tolist()))
    if not ranges:
        return "nothing"
    first, last = ranges[0]
    stride = ranges[1][0] - first if len(ranges) > 2 else 0
    if stride and all(each == (first + stride * n, last + stride * n) for n, each in enumerate(ranges)):
        where = f"{first:#x}-{last:#x} and every {stride:#x} bytes up to {ranges[-1][1]:#x}"
    else:
        where = ", ".join(f"{first:#x}-{last:#x}" for first, last in ranges)
    return f"{int(chosen.sum())} bytes, {where}"
