"""Binding turns an instruction into an `Action`, with everything decided that does not depend on registers."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import numpy as np

from wavecheck.backends.amdgpu.isa import model
from wavecheck.backends.amdgpu.isa.model import Instruction, Kind, Operand
from wavecheck.backends.amdgpu.machine.layout import PRIVATE_APERTURE, SHARED_APERTURE
from wavecheck.backends.amdgpu.machine.registers import FIRST_OF_KIND, number_of, register_set, uniform
from wavecheck.backends.amdgpu.machine.wave_set import Action, WaveSet
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.simt.masks import Array

Reader = Callable[[WaveSet], Array]
Binder = TypeVar("Binder", bound=Callable[..., Action])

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

    def register_set(self, slot: str) -> int:
        return register_set(self.register(slot), self.operand(slot).dwords)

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

    def unsupported(self, detail: str = "") -> Unsupported:
        return Unsupported(f"instruction {self.instruction.opcode.mnemonic} is not implemented {detail}".rstrip())


CONDITIONS: dict[int, Reader] = {
    model.SCC: lambda waves: waves.registers[model.SCC],
    model.VCCZ: lambda waves: np.logical_not(waves.read_mask(model.VCC)),
    model.EXECZ: lambda waves: np.logical_not(waves.read_mask(model.EXEC)),
}

_BINDERS: list[tuple[str, Callable[..., Action]]] = []


def binds(pattern: str) -> Callable[[Binder], Binder]:
    """Register `binder(site, *groups)` for the operations that a regular expression matches in full."""

    def register(binder: Binder) -> Binder:
        _BINDERS.append((pattern, binder))
        return binder

    return register


@cache
def find_binder(operation: str) -> Callable[[Site], Action] | None:
    for pattern, binder in _BINDERS:
        if (pattern[0] == "(" or pattern[0] == operation[0]) and (match := re.fullmatch(pattern, operation)):
            return _with_groups(binder, match.groups())
    return None


def _with_groups(binder: Callable[..., Action], groups: tuple[str | None, ...]) -> Callable[[Site], Action]:
    return lambda site: binder(site, *groups)
