"""The registers that a function's code names, and the functions that it calls."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from wavecheck.backends.amdgpu.abi.unit import TranslationUnit
from wavecheck.backends.amdgpu.isa.memo import hardware_decoder
from wavecheck.backends.amdgpu.isa.model import VCC, Kind, Operand
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.ir.model import Alias, Function, Global


class Footprint(NamedTuple):
    """A count is one more than the highest register."""

    vgprs: int = 0
    agprs: int = 0
    sgprs: int = 0  # the numbered ones
    vcc: int = 0  # 1 if it is used
    flat_scratch: int = 0

    def beside(self, other: "Footprint") -> "Footprint":
        return Footprint(*map(max, self, other))


def _together(footprints: Iterable[Footprint]) -> Footprint:
    return Footprint(*map(max, zip(*footprints, strict=True)))


@lru_cache(maxsize=1 << 12)
def _of_operand(operand: Operand, processor: Processor) -> Footprint:
    end = operand.value + operand.dwords
    match operand.kind:
        case Kind.VGPR:
            return Footprint(vgprs=end)
        case Kind.AGPR:
            return Footprint(agprs=end)
        case Kind.SGPR if end <= processor.addressable_sgprs:
            return Footprint(sgprs=end)
        case Kind.SGPR:
            pair = operand.value & -2
            return Footprint(vcc=int(pair == VCC), flat_scratch=int(pair == processor.flat_scratch_sgpr))
    return Footprint()


@lru_cache(maxsize=1 << 14)
def _of_instruction(data: bytes, processor: Processor) -> Footprint:
    instruction = hardware_decoder(processor)(data)
    halves = filter(None, (instruction, instruction and instruction.dual))
    return _together(_of_operand(operand, processor) for half in halves for operand in half.operands)


class Footprints:
    def __init__(self, unit: TranslationUnit) -> None:
        self._unit = unit
        self._own: dict[Function, Footprint] = {}
        self._callees: dict[Function, list[Function]] = {}

    def own(self, function: Function) -> Footprint:
        """The compiler does not read inline asm, so what that names is not counted."""
        if function not in self._own:
            unit, extent = self._unit, self._unit.extent(function)
            spans = (range(start, end, 4) for start, end, *_ in unit.asm_blocks(function))
            inline, starts = set().union(*spans), unit.instruction_addresses(function)
            code = {
                unit.code.fetch(start)[: end - start]
                for start, end in zip(starts, [*starts[1:], extent.stop], strict=False)
                if start not in inline
            }
            found = _together({_of_instruction(data, unit.processor) for data in code})
            self._own[function] = found._replace(flat_scratch=0) if unit.borrowed_sgprs else found
        return self._own[function]

    def callees(self, function: Function) -> list[Function]:
        """Those that the IR calls by name and that the code names too, so that they were not inlined or dropped."""
        if function not in self._callees:
            called = dict.fromkeys(each.call.callee for each in function.instructions() if each.call)
            symbols = [each for each in called if isinstance(each, Global) and not each.name.startswith("llvm.")]
            named = re.findall(r"([\w.$]+)@", self._unit.text(function)) if symbols else ()
            meant = (
                each.target if isinstance(each, Alias) else each for each in symbols if self._unit.symbol(each) in named
            )
            self._callees[function] = [each for each in meant if isinstance(each, Function)]
        return self._callees[function]

    def called_from(self, function: Function) -> list[Function]:
        """Directly or not. It is among them if it is recursive."""
        found = list(self.callees(function))
        for caller in found:  # grows as we go
            found += (each for each in self.callees(caller) if each not in found)
        return found
