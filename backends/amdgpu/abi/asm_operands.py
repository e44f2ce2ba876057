"""What AMDGPU's inline asm constraints ask for (SIISelLowering.cpp), and where a statement's operands are."""

import re
from typing import NamedTuple

from wavecheck.backends.amdgpu.abi import releases
from wavecheck.backends.amdgpu.isa.model import M0, SCC, VCC
from wavecheck.backends.amdgpu.machine.registers import AGPR, VGPR
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.ir.inline_asm import AsmOperand, Statement
from wavecheck.backends.ir.model import Function, Scalar
from wavecheck.backends.ir.types import I1, ArrayType, DataLayout, StructType, VectorType

_STACK_REGISTERS = {releases.STACK_POINTER, releases.FRAME_POINTER, releases.BASE_POINTER}
_RESERVED = _STACK_REGISTERS | set(releases.SCRATCH_DESCRIPTOR)
_FILES = {"s": 0, "v": VGPR, "a": AGPR}
_CLASSES = {"s": "s", "r": "sv", "v": "v", "a": "a", "^VA": "va"}
_IMMEDIATES = ("i", "n", "I", "J", "A", "B", "C", "^DA", "^DB")
_NUMBERED = re.compile(r"([sva])(?:gpr)?\[?(\d+)(?::(\d+))?]?(\.[lh])?")


class Span(NamedTuple):
    """Consecutive registers."""

    first: int
    dwords: int
    half: int | None = None  # of a true16 register

    @property
    def numbers(self) -> range:
        return range(self.first, self.first + self.dwords)

    @property
    def file(self) -> str:
        return "s" if self.first < VGPR else "v" if self.first < AGPR else "a"


_NAMED = {"vcc": Span(VCC, 2), "vcc_lo": Span(VCC, 1), "vcc_hi": Span(VCC + 1, 1), "m0": Span(M0, 1)}


def span_of(name: str) -> Span | None:
    if not (found := _NUMBERED.fullmatch(name.lower())):
        return _NAMED.get(name.lower())
    first, half = int(found[2]), int(found[4] == ".h") if found[4] else None
    return Span(_FILES[found[1]] + first, int(found[3] or first) - first + 1, half)


def clobbered(statement: Statement, processor: Processor) -> frozenset[int]:
    """LLVM ignores a clobber of a register that it reserves."""
    registers = {SCC} if "scc" in statement.clobbers else set()
    for name in statement.clobbers:
        if span := span_of(name):
            limit = processor.addressable_sgprs if name.startswith("s") else _FILES[span.file] + 256
            registers.update(each for each in span.numbers if each < limit)
    return frozenset(registers - _RESERVED)


def _pinned(operand: AsmOperand) -> Span | None:
    found = re.search(r"\{(.*)}", operand.code)
    return span_of(found[1]) if found else None


def dword_count(layout: DataLayout, operand: AsmOperand) -> int:
    return -(-layout.bits(operand.type) // 32)


def is_shared(operand: AsmOperand) -> bool:
    pinned = _pinned(operand)
    return (pinned.file if pinned else _CLASSES.get(operand.code, "")).startswith("s")


def is_immediate(operand: AsmOperand) -> bool:
    return operand.code in _IMMEDIATES


def can_be_found(layout: DataLayout, function: Function, statement: Statement, operand: AsmOperand) -> bool:
    """Whether a stub knows the operand's registers and how they hold it, and may write them if it is an output."""
    type, pinned = operand.type, _pinned(operand)
    is_packed = layout.bits(type) % 32 == 0 and layout.bits(type.scalar) >= 16
    if type == I1 or isinstance(type, StructType | ArrayType) or (isinstance(type, VectorType) and not is_packed):
        return False
    if not pinned:
        return operand.code in _CLASSES and statement.is_named(operand)
    registers = set(pinned._replace(dwords=dword_count(layout, operand)).numbers)
    rivals = (_pinned(each) for each in statement.inputs if each != operand and operand in statement.inputs)
    if any(rival and registers.intersection(rival.numbers) for rival in rivals):  # the test asks for the impossible
        return False
    reserved = _STACK_REGISTERS if function.is_kernel else _RESERVED
    return operand not in statement.outputs or reserved.isdisjoint(registers)


def located(layout: DataLayout, operand: AsmOperand, spelling: str | None) -> Span | None:
    """The registers of an operand that can be found; None if its spelling breaks its constraint."""
    pinned, dwords = _pinned(operand), dword_count(layout, operand)
    span = span_of(spelling) if spelling else pinned
    if span is None or (span.first != pinned.first if pinned else span.file not in _CLASSES[operand.code]):
        return None
    return span._replace(dwords=dwords) if pinned or span.dwords >= dwords else None


def spells_constant(layout: DataLayout, statement: Statement, operand: AsmOperand, spelling: str) -> bool:
    value = statement.call.operands[operand.position]
    if not (isinstance(value, Scalar) and re.fullmatch(r"-?\d+|0x[0-9a-f]+", spelling)):
        return True
    return (int(spelling, 0) - value.bits) % (1 << min(layout.bits(value.type), 64)) == 0
