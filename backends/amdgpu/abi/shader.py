"""A graphics or compute shader as a subject of verification. Its arguments and results are all in registers."""

import re
from collections.abc import Iterator
from copy import copy
from itertools import combinations, count, islice
from typing import Self

from wavecheck.backends.amdgpu.abi.callee import mode_of
from wavecheck.backends.amdgpu.abi.run import Run
from wavecheck.backends.amdgpu.abi.signature import Home, Passed, dwords_of
from wavecheck.backends.amdgpu.abi.subject import AmdgpuSubject
from wavecheck.backends.amdgpu.abi.unit import Unit
from wavecheck.backends.amdgpu.isa.model import EXEC
from wavecheck.backends.amdgpu.machine.registers import VGPR
from wavecheck.backends.amdgpu.machine.wave_set import END
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.model import Argument, Function
from wavecheck.backends.ir.types import BFLOAT, ArrayType, FloatType, StructType, leaves
from wavecheck.backends.simt import masks
from wavecheck.backends.simt.sparse import Array
from wavecheck.backends.trials import Failure, Leaves, Trials

CONVENTIONS = tuple(f"amdgpu_{stage}" for stage in ("ps", "vs", "gs", "cs", "es", "hs", "ls"))
PIXEL_INPUTS = 16  # a pixel shader's first vector arguments get registers only if they are enabled
_INTERPOLATIONS, _PERSPECTIVES, _POSITION_W = 0x7F, 0xF, 1 << 11
_SPI_PS_INPUT_ADDR = 0x286D0
_MOST_DEAD_INPUTS = 3


def _lacks_interpolation(enabled: int) -> bool:
    """Hardware needs one to be on, so LLVM then enables the first."""
    return not enabled & _INTERPOLATIONS or bool(enabled & _POSITION_W and not enabled & _PERSPECTIVES)


class ShaderSubject(AmdgpuSubject):
    private_room = range(0)
    result: Passed

    def __init__(self, unit: Unit, function: Function) -> None:
        self.is_pixel = function.convention == "amdgpu_ps"
        super().__init__(unit, function)
        if self.resources.get("scratch") or self.reach.open_calls or len(self.reach.definitions) > 1:
            raise Unsupported("a shader with a stack or calls")
        if any(isinstance(each.type, StructType | ArrayType) for each in function.arguments):
            raise Unsupported("a shader with aggregate arguments")
        if any(BFLOAT in leaves(type) for type in (function.return_type, *(each.type for each in function.arguments))):
            raise Unsupported("a shader with bfloat arguments")
        self.arguments = self._arguments(next(self._pixel_input_choices()) if self.is_pixel else 0)
        types, dwords = leaves(function.return_type), dwords_of(unit.module.layout, function.return_type)
        sgprs, vgprs = count(), count(VGPR)
        in_vgprs = (isinstance(type := types[parts[0].leaf], FloatType) and type.bits <= 32 for parts in dwords)
        homes = [Home(False, next(vgprs if in_vgpr else sgprs)) for in_vgpr in in_vgprs]
        self.result = Passed(function.return_type, function.return_attributes, dwords, homes)

    def _stated_inputs(self) -> int | None:
        """The pixel inputs that the compiler enabled. Under amdpal it does not say so for each function."""
        unit = self.unit
        before = unit.build.assembly.partition(f"\n{unit.symbol(self.function)}:")[0]
        config = before[before.rfind(".AMDGPU.config") :]
        stated = re.findall(rf"\.long\s+{_SPI_PS_INPUT_ADDR}\s+\.long\s+(\d+)", config)
        return int(stated[0]) if stated else None

    def _pixel_input_choices(self) -> Iterator[int]:
        """Masks of the inputs that get registers. LLVM leaves out those that are unused when it selects code."""
        inputs = self._pixel_inputs()
        asked = int(self.function.attributes.get("InitialPSInputAddr", "0"), 0)
        operands = {operand for each in self.reach.instructions for operand in each.operands}
        used = [1 << index for index, each in enumerate(inputs) if each in operands and not asked >> index & 1]
        stated = self._stated_inputs()
        if stated is not None:
            used = [bit for bit in used if stated & bit]
        for count_dead in range(min(len(used), _MOST_DEAD_INPUTS) + 1):
            for dead in combinations(used, count_dead):
                mask = asked + sum(used) - sum(dead)
                if stated is None or not dead or stated == mask | _lacks_interpolation(mask):
                    yield mask

    def _pixel_inputs(self) -> list[Argument]:
        return [each for each in self.function.arguments if "inreg" not in each.attributes][:PIXEL_INPUTS]

    def alternatives(self) -> Iterator[Self]:
        yield from super().alternatives()
        for enabled in islice(self._pixel_input_choices(), 1, None) if self.is_pixel else ():
            other = copy(self)
            other.arguments = self._arguments(enabled)
            yield other

    def _arguments(self, enabled: int) -> list[Passed]:
        function, absent, first_vgpr = self.function, set[Argument](), VGPR
        if self.is_pixel:
            absent = {each for index, each in enumerate(self._pixel_inputs()) if not enabled >> index & 1}
            first_vgpr += 2 * _lacks_interpolation(enabled)
        first_sgpr = 2 if self.unit.system == "mesa3d" else 0  # after the pointer to Mesa's buffer descriptors
        sgprs, vgprs, passed = count(first_sgpr), count(first_vgpr), []
        for each in function.arguments:
            dwords = [] if each in absent else dwords_of(self.unit.module.layout, each.type)
            homes = [Home(False, next(sgprs if "inreg" in each.attributes else vgprs)) for _ in dwords]
            passed.append(Passed(each.type, each.attributes, dwords, homes))
        return passed

    def prepare(self, trials: Trials) -> None:
        """A shader is given nothing but its arguments."""

    def launch_value(self, trials: Trials, intrinsic: str) -> Array | int | None:
        return None

    def enter(self, run: Run) -> int:
        batch, extent = run.batch, self.unit.extent(self.function)
        batch.mode = mode_of({"amdgpu-ieee": "false", **self.unit.attributes(self.function)})
        batch.set(EXEC, masks.pack(run.active), run.wave_size // 32)
        for passed, value in zip(self.arguments, run.trials.arguments, strict=True):
            for home, (word, mask) in zip(passed.homes, passed.cut(value), strict=True):
                run.put(home, word, mask)
        batch.hooks[extent.stop] = lambda waves: END  # one with a result runs on into the driver's epilogue
        return extent.start

    def leave(self, run: Run) -> tuple[Leaves, dict[int, Failure]]:
        homes = [home.number for home in self.result.homes]
        words = [run.batch.get(each)[(run.wave, run.lane) if each >= VGPR else run.wave] for each in homes]
        return self.result.join(words), {}
