"""Pairs the IR's inline asm with the `;;#ASMSTART` marks in the code, to learn what each may clobber."""

import re
from itertools import takewhile

from wavecheck.backends.amdgpu.abi import releases
from wavecheck.backends.amdgpu.abi.unit import Unit
from wavecheck.backends.amdgpu.isa.model import SCC, VCC
from wavecheck.backends.amdgpu.machine.registers import AGPR, VGPR
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.model import Function, InlineAsm
from wavecheck.backends.ir.reach import Reach

_RESERVED = {*releases.SCRATCH_DESCRIPTOR, releases.STACK_POINTER, releases.FRAME_POINTER, releases.BASE_POINTER}
_NAMED = {"vcc": {VCC, VCC + 1}, "vcc_lo": {VCC}, "vcc_hi": {VCC + 1}, "scc": {SCC}}
_FILES = {"s": 0, "v": VGPR, "a": AGPR}
_LABEL = re.compile(r"[\w.$]+:")
_NUMBERED = re.compile(r"([sva])(?:gpr)?\[?(\d+)(?::(\d+))?]?")


def _clobbers(asm: InlineAsm, unit: Unit) -> frozenset[int]:
    registers: set[int] = set()
    for name in re.findall(r"~\{(.*?)}", asm.constraints.lower()):
        registers |= _NAMED.get(name, set())
        if found := _NUMBERED.fullmatch(name):
            limit = unit.processor.addressable_sgprs if found[1] == "s" else 256
            numbers = range(int(found[2]), min(int(found[3] or found[2]) + 1, limit))
            registers.update(_FILES[found[1]] + number for number in numbers)
    return frozenset(registers - _RESERVED)


def _statements(function: Function) -> list[list[InlineAsm]]:
    """By block."""
    blocks = (
        [each.call.callee for each in block.instructions if each.call and isinstance(each.call.callee, InlineAsm)]
        for block in function.blocks
    )
    return [block for block in blocks if block]


def _pair(unit: Unit, function: Function, marks: list[int]) -> list[frozenset[int]]:
    own = _statements(function)
    possible = [asm for each in Reach(function).definitions for block in _statements(each) for asm in block]
    kinds = {_clobbers(asm, unit) for asm in possible}
    if len(kinds) <= 1:
        return [*kinds] * len(marks)
    if len(own) == 1 and len(own[0]) == len(marks) and all(asm.has_side_effects for asm in own[0]):
        return [_clobbers(asm, unit) for asm in own[0]]  # which keeps them in order
    raise Unsupported("inline asm that cannot be paired with its place in the code")


def _ends_a_block(unit: Unit, address: int) -> bool:
    """An empty statement before a label shares its address with code that other paths reach too."""
    place = unit.image.place_of(address)
    before = unit.build.assembly.split("\n")[: place.line - 1] if place else []
    return any(map(_LABEL.match, takewhile(lambda line: "#ASM" not in line, reversed(before))))


def clobbers_by_address(unit: Unit, reach: Reach) -> dict[int, list[int]]:
    """The registers to trash before the instruction at each address."""
    everywhere = unit.image.inline_asm()
    clobbers: dict[int, frozenset[int]] = {}
    for function in reach.definitions if everywhere else ():
        marks = [start for start, _ in everywhere if start in unit.extent(function)]
        for address, registers in zip(marks, _pair(unit, function, marks) if marks else (), strict=False):
            if not _ends_a_block(unit, address):
                clobbers[address] = clobbers.get(address, frozenset()) | registers
    return {address: sorted(registers) for address, registers in clobbers.items() if registers}
