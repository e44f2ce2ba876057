"""Reads the operands of an instruction as the dwords of a stand-in."""

from collections.abc import Sequence

from wavecheck.backends.amdgpu.machine.binding import Reader, Site
from wavecheck.backends.amdgpu.machine.registers import REGISTERS, uniform
from wavecheck.backends.amdgpu.machine.wave_set import WaveSet
from wavecheck.backends.simt.sparse import Array


def constant(value: int) -> Reader:
    return lambda waves: uniform(value)


def one_register(number: int) -> Reader:
    return lambda waves: waves.registers[min(number, REGISTERS - 1)]


def read_all(waves: WaveSet, readers: Sequence[Reader]) -> list[Array]:
    return [read(waves) for read in readers]


def dwords_in(site: Site, *slots: str) -> list[Reader]:
    return [read for slot in slots if site.has(slot) for read in site.word_readers(site.operand(slot))]


def flags(site: Site, *wanted: str) -> dict[str, bool]:
    return {name: bool(site.modifier(name)) for name in wanted}
