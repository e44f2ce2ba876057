"""A graphics or compute shader as a subject of verification. Its arguments and results are all in registers."""

from collections.abc import Iterator
from copy import copy
from itertools import count, islice
from typing import Self

import numpy as np

from wavecheck.backends.amdgpu.abi import driver, launch
from wavecheck.backends.amdgpu.abi.callee import mode_of
from wavecheck.backends.amdgpu.abi.claims import SPI_PS_INPUT_ADDR, SPI_PS_INPUT_ENA
from wavecheck.backends.amdgpu.abi.entry_point import EntryPointSubject
from wavecheck.backends.amdgpu.abi.helper_lanes import start_helper_lanes
from wavecheck.backends.amdgpu.abi.pixel_inputs import PixelInputs, pixel_input_choices
from wavecheck.backends.amdgpu.abi.resources import ResourceAccounts
from wavecheck.backends.amdgpu.abi.run import TrialRun
from wavecheck.backends.amdgpu.abi.signature import Home, Passed, dwords_of
from wavecheck.backends.amdgpu.isa.model import EXEC
from wavecheck.backends.amdgpu.machine import layout
from wavecheck.backends.amdgpu.machine.entry import flat_scratch_init
from wavecheck.backends.amdgpu.machine.registers import VGPR, flat_scratch
from wavecheck.backends.amdgpu.machine.wave_set import END
from wavecheck.backends.ir.model import Function
from wavecheck.backends.ir.types import FloatType, leaves
from wavecheck.backends.simt import masks
from wavecheck.backends.simt.sparse import Array
from wavecheck.backends.trials import Failure, Leaves, Trials

_MERGED_WAVE_OFFSET = 5  # an SGPR
_ROUNDING_AND_DENORMALS = 0xFF  # in MODE


class ShaderSubject(EntryPointSubject):
    result: Passed

    def __init__(self, usage: ResourceAccounts, function: Function) -> None:
        super().__init__(usage, function)
        unit = self.unit
        # Pairs that come before the arguments: Mesa's pointer to its descriptors, then where scratch starts.
        self._system_sgprs = 2 * (unit.system == "mesa3d") + 2 * unit.is_given_flat_scratch_init(function)
        self.arguments = self._arguments(next(self._input_choices()))
        types, dwords = leaves(function.return_type), dwords_of(unit.passing, function.return_type)
        sgprs, vgprs = count(), count(VGPR)
        in_vgprs = (isinstance(type := types[parts[0].leaf], FloatType) and type.bits <= 32 for parts in dwords)
        homes = [Home(False, next(vgprs if in_vgpr else sgprs)) for in_vgpr in in_vgprs]
        self.result = Passed(function.return_type, function.return_attributes, dwords, homes)

    def _input_choices(self) -> Iterator[PixelInputs]:
        if self.function.convention != "amdgpu_ps":
            return iter([PixelInputs()])
        registers = self.usage.claims.registers(self.function)
        return pixel_input_choices(self.function, registers.get(SPI_PS_INPUT_ADDR), registers.get(SPI_PS_INPUT_ENA, -1))

    def alternatives(self) -> Iterator[Self]:
        for inputs in islice(self._input_choices(), 1, None):
            other = copy(self)
            other.arguments = self._arguments(inputs)
            yield other
        yield from super().alternatives()

    def _arguments(self, inputs: PixelInputs) -> list[Passed]:
        sgprs, vgprs, passed = count(self._system_sgprs), count(VGPR + inputs.first_vgpr), []
        for each in self.function.arguments:
            dwords = [] if each in inputs.absent else dwords_of(self.unit.passing, each.type)
            homes = [Home(False, next(sgprs if "inreg" in each.attributes else vgprs)) for _ in dwords]
            is_set = each not in inputs.unset
            passed.append(Passed(each.type, each.attributes, dwords * is_set, homes * is_set))
        return passed

    def launch_value(self, trials: Trials, intrinsic: str) -> Array | int | None:
        is_compute = self.function.convention == "amdgpu_cs"
        return launch.architected_value(self.unit.processor, trials, intrinsic) if is_compute else None

    def enter(self, run: TrialRun) -> int:
        batch, extent = run.batch, self.unit.extent(self.function)
        batch.mode = mode_of(self.unit.processor, {"amdgpu-ieee": "false", **self.unit.attributes(self.function)})
        if (stated := self.unit.figures(self.function).get("FloatMode")) is not None:
            batch.mode = batch.mode & ~_ROUNDING_AND_DENORMALS | stated
        lanes = run.active
        if any(name.startswith("amdgcn.init.exec") for name in self.reach.intrinsics):  # then EXEC may be anything
            lanes = np.arange(run.wave_size) <= run.trial_ids[:, None] % 2 * run.wave_size
        batch.set(EXEC, masks.pack(lanes), run.wave_size // 32)
        for passed, value in zip(self.arguments, run.trials.arguments, strict=True):
            for home, (word, mask) in zip(passed.homes, passed.cut(value), strict=True):
                run.put(home, word, mask)
        start_helper_lanes(run, self.reach, self.arguments)
        run.place_waves()
        self._hand_over_scratch(run)
        batch.hooks[extent.stop] = lambda waves: END  # one with a result runs on into the driver's epilogue
        return extent.start

    def _hand_over_scratch(self, run: TrialRun) -> None:
        """As LLVM's SIFrameLowering.cpp expects."""
        unit, batch, processor = self.unit, run.batch, self.unit.processor
        if processor.has("architected-flat-scratch"):
            batch.set(flat_scratch(processor), layout.WAVE_SCRATCH, 2)
            return
        taken = self._system_sgprs + sum(home.number < VGPR for each in self.arguments for home in each.homes)
        if not driver.is_merged_stage(unit, self.function):
            batch.set(taken, layout.SCRATCH_WAVE_OFFSET)
        elif taken <= _MERGED_WAVE_OFFSET or self.resources.get("scratch"):
            batch.set(_MERGED_WAVE_OFFSET, layout.SCRATCH_WAVE_OFFSET)
        if unit.is_given_flat_scratch_init(self.function):
            batch.set(self._system_sgprs - 2, flat_scratch_init(processor, 0), 2)
        if unit.system == "amdpal":
            driver.place_information_table(run, self.function)
        elif unit.system == "mesa3d" and self.function.convention == "amdgpu_cs":
            for register, word in enumerate(layout.scratch_descriptor(processor, layout.SCRATCH_BASE)[:2]):
                batch.set(register, word)
        elif unit.system == "mesa3d":
            batch.set(0, driver.MESA_BUFFERS, 2)
            driver.place_scratch_descriptor(run, np.full(batch.count, driver.MESA_BUFFERS, np.uint64))

    def leave(self, run: TrialRun) -> tuple[Leaves, dict[int, Failure]]:
        homes = [home.number for home in self.result.homes]
        words = [run.batch.get(each)[(run.wave, run.lane) if each >= VGPR else run.wave] for each in homes]
        return self.result.join(words), {}
