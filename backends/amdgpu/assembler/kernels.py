"""Finds the kernels of an object, in each of the three ways in which LLVM describes them."""

import struct
from collections.abc import Iterator
from typing import Literal, NamedTuple

from wavecheck.backends.amdgpu.assembler.descriptor import DESCRIPTOR_SIZE, KernelDescriptor
from wavecheck.backends.amdgpu.assembler.identity import processor_in
from wavecheck.backends.amdgpu.assembler.kernel_code import HEADER_SIZE, as_descriptor
from wavecheck.backends.mc.objects import ObjectFile, Section, Symbol, SymbolType

Form = Literal["descriptor", "header", "config"]  # `.amdhsa_kernel`, `.amd_kernel_code_t`, `.AMDGPU.config`

_RSRC1, _RSRC2, _LAST_REGISTER = 0xB848, 0xB84C, 8


class Declaration(NamedTuple):
    name: str
    form: Form
    symbol: Symbol  # of the descriptor, which is also the code's in the older forms
    descriptor: KernelDescriptor  # before relocation


def declared_kernels(file: ObjectFile) -> dict[str, Declaration]:
    found: dict[str, Declaration] = {}
    for symbol in file.symbols:
        if symbol.section is None:
            continue
        if symbol.name.endswith(".kd") and symbol.type == SymbolType.OBJECT:
            descriptor = KernelDescriptor(bytes(symbol.section.data[symbol.value : symbol.value + DESCRIPTOR_SIZE]))
            found[symbol.name[:-3]] = Declaration(symbol.name[:-3], "descriptor", symbol, descriptor)
        elif symbol.type == SymbolType.OS_SPECIFIC:
            header = bytes(symbol.section.data[symbol.value : symbol.value + HEADER_SIZE])
            found[symbol.name] = Declaration(symbol.name, "header", symbol, as_descriptor(header))
    return found or {each.name: each for each in _configured_kernels(file)}


def configured_registers(file: ObjectFile) -> list[tuple[Symbol, dict[int, int]]]:
    """`.AMDGPU.config` has one list of register settings for each function, in order."""
    section = file.section(".AMDGPU.config")
    if section is None:
        return []
    records: list[dict[int, int]] = [{}]
    for register, value in struct.iter_unpack("<2I", section.data[: len(section.data) // 8 * 8]):
        records[-1][register] = value
        if register == _LAST_REGISTER:
            records.append({})
    functions = _functions_in_order(file)
    return list(zip(functions, records, strict=False)) if len(functions) == len(records) - 1 else []


def _configured_kernels(file: ObjectFile) -> Iterator[Declaration]:
    for symbol, record in configured_registers(file):
        if record.get(_RSRC2):
            descriptor = KernelDescriptor()
            descriptor.compute_pgm_rsrc1, descriptor.compute_pgm_rsrc2 = record.get(_RSRC1, 0), record[_RSRC2]
            descriptor.group_segment_fixed_size = descriptor.granulated_lds_size * processor_in(file).lds_granule
            descriptor.granulated_accum_offset = KernelDescriptor.granulated_accum_offset.mask  # it cannot say
            yield Declaration(symbol.name, "config", symbol, descriptor)


def _functions_in_order(file: ObjectFile) -> list[Symbol]:
    """By their lines where those are known, else by address. An alias does not count."""
    order = {section: index for index, section in enumerate(file.sections)}
    starts: dict[tuple[Section, int, int], Symbol] = {}  # an empty function starts where the next one does
    for symbol in file.symbols:
        if symbol.section and symbol.type == SymbolType.FUNC:
            starts.setdefault((symbol.section, symbol.value, symbol.size), symbol)

    def position(start: tuple[Section, int, int]) -> tuple[int, ...]:
        section, offset, size = start
        return section.places[offset].line if offset in section.places else 0, order[section], offset, size

    by_line = all(offset in section.places for section, offset, _ in starts)
    return [starts[start] for start in sorted(starts, key=lambda start: position(start)[not by_line :])]
