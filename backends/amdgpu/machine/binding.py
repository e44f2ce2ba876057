"""Binding turns an instruction into an `Action`, with everything decided that does not depend on registers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, TypeVar

import numpy as np

from wavecheck.backends.amdgpu.isa import model
from wavecheck.backends.amdgpu.isa.model import Instruction, Kind, Operand
from wavecheck.backends.amdgpu.machine.layout import PRIVATE_APERTURE, SHARED_APERTURE
from wavecheck.backends.amdgpu.machine.registers import FIRST_OF_KIND, number_of, uniform
from wavecheck.backends.amdgpu.machine.wave_set import Action, WaveSet
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.simt.terms import Value

Reader = Callable[[WaveSet], Value]
Binder = TypeVar("Binder", bound=Callable[..., Action])

WORDS = {"b32": 1, "b64": 2}

_APERTURE_SOURCES = {
    model.SHARED_BASE: SHARED_APERTURE,
    model.SHARED_LIMIT: SHARED_APERTURE | 0xFFFF_FFFF,
    model.PRIVATE_BASE: PRIVATE_APERTURE,
    model.PRIVATE_LIMIT: PRIVATE_APERTURE | 0xFFFF_FFFF,
}


@dataclass(frozen=True)
class Site:
    """An instruction, and all else that its meaning depends on."""

    processor: Processor
    mode: int
    instruction: Instruction

    @property
    def operation(self) -> str:
        return self.instruction.opcode.operation

    def has(self, slot: str) -> bool:
        operand = self.instruction.operand(slot)
        return operand is not None and operand.kind != Kind.OFF

    def operand(self, slot: str) -> Operand:
        operand = self.instruction.operand(slot)
        assert operand, f"{self.operation} has no {slot}"
        return operand

    def register(self, slot: str) -> int:
        operand = self.operand(slot)
        if operand.kind not in FIRST_OF_KIND:
            raise self.unsupported(f"with this {slot}")
        return number_of(operand)

    def modifier(self, name: str) -> int:
        return self.instruction.modifiers.get(name, 0)

    def reader(self, slot: str, dwords: int = 1) -> Reader:
        return self.reader_of(self.operand(slot), dwords)

    def reader_of(self, operand: Operand, dwords: int = 1) -> Reader:
        """Reads an operand's bits as uint32, or as uint64 if it is two dwords."""
        dtype = np.uint64 if dwords == 2 else np.uint32
        if operand.kind in FIRST_OF_KIND and number_of(operand) != model.NULL:
            register = number_of(operand)
            if dwords == 2:
                return lambda waves: waves.registers.pair(register)
            return lambda waves: waves.registers[register]
        if operand.kind == Kind.SPECIAL and operand.value not in _APERTURE_SOURCES:
            condition = CONDITIONS.get(operand.value)
            if condition is None:
                raise self.unsupported("with this source")
            return lambda waves: condition(waves).astype(dtype)
        bits = {Kind.SPECIAL: _APERTURE_SOURCES.get(operand.value, 0), Kind.SGPR: 0}.get(operand.kind, operand.value)
        constant = uniform(bits % (1 << 32 * dwords), dtype)
        return lambda waves: constant

    def word_readers(self, operand: Operand) -> list[Reader]:
        """One for each dword of an operand. A constant stands for each."""
        if operand.kind not in FIRST_OF_KIND:
            return [self.reader_of(operand)] * operand.dwords
        return [self.reader_of(operand._replace(value=operand.value + index)) for index in range(operand.dwords)]

    def unsupported(self, detail: str = "") -> Unsupported:
        return Unsupported(f"instruction {self.instruction.opcode.mnemonic} is not implemented {detail}".rstrip())


CONDITIONS: dict[int, Reader] = {
    model.SCC: lambda waves: waves.registers[model.SCC],
    model.VCCZ: lambda waves: np.logical_not(waves.read_mask(model.VCC)),
    model.EXECZ: lambda waves: np.logical_not(waves.read_mask(model.EXEC)),
}

BINDERS: dict[str, Callable[[Site], Action]] = {}  # by the operation that the instruction table gives an opcode


def defines(operations: str, **arguments: object) -> Callable[[Binder], Binder]:
    """Register `binder(site, **arguments)` for each of the space-separated operations.

    An argument that they name in braces lists its choices, or maps each spelling to the value to pass.
    """

    def register(binder: Binder) -> Binder:
        for template in operations.split():
            choices = {name: _spellings(each) for name, each in arguments.items() if f"{{{name}}}" in template}
            for spelling in product(*choices.values()):
                words = dict(zip(choices, spelling, strict=True))
                chosen = arguments | {name: choices[name][word] for name, word in words.items()}
                BINDERS[template.format_map(words)] = partial(binder, **chosen)
        return binder

    return register


def _spellings(choices: Any) -> Mapping[object, object]:
    return choices if isinstance(choices, Mapping) else {each: each for each in choices}
