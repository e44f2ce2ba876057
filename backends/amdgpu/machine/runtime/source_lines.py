"""The line of the user's source that an instruction came from, where the code object has DWARF line tables."""

import io
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import cast

from elftools.common.exceptions import DWARFError, ELFError
from elftools.dwarf.compileunit import CompileUnit
from elftools.dwarf.die import DIE
from elftools.dwarf.ranges import BaseAddressEntry
from elftools.elf.elffile import ELFFile

from wavecheck.backends.amdgpu.assembler.relocations import RELOCATION_TYPES
from wavecheck.backends.errors import Place
from wavecheck.backends.mc.elf_writer import write_elf
from wavecheck.backends.mc.link import Image
from wavecheck.backends.mc.objects import ObjectFile, Section

_MALFORMED = (DWARFError, ELFError, LookupError, AssertionError, ValueError)


def source_lines(file: ObjectFile, image: Image, address: int) -> list[Place]:
    """The innermost first, then each call through which it was inlined."""
    file.complete()
    segment = image.segment_at(address)
    if segment is None or not file.section(".debug_line"):
        return []
    # Linked tables hold the file's own addresses. Others get them here, with each other section out of the way.
    wanted = address - segment.address + segment.section.address
    tables = [_relocated(each, segment.section) for each in file.sections if each.name.startswith(".debug_")]
    try:
        return _look_up(write_elf(ObjectFile(file.path, file.machine, file.bits, sections=tables)), wanted)
    except _MALFORMED:
        return []  # the fault matters more than where it came from


def _relocated(table: Section, code: Section) -> Section:
    data = bytearray(table.data)
    for offset, kind, symbol, addend in table.relocations:
        if symbol and kind in RELOCATION_TYPES:
            size = RELOCATION_TYPES[kind].size
            elsewhere = symbol.section is not None and symbol.section.executable and symbol.section is not code
            value = symbol.value + (addend or 0) + (elsewhere << 48)
            data[offset : offset + size] = (value % (1 << 8 * size)).to_bytes(size, "little")
    return Section(table.name, data=data)


def _look_up(elf: bytes, address: int) -> list[Place]:
    dwarf = ELFFile(io.BytesIO(elf)).get_dwarf_info()
    for unit in dwarf.iter_CUs():
        program = dwarf.line_program_for_CU(unit)
        for row, following in pairwise(
            entry.state for entry in (program.get_entries() if program else ()) if entry.state
        ):
            if program and row.line and not row.end_sequence and row.address <= address < following.address:
                files = [os.fsdecode(each.name) for each in program["file_entry"]]
                places = [(row.file, row.line, row.column)]
                with suppress(*_MALFORMED):
                    places += reversed(list(_inlined_calls(unit.get_top_DIE(), address)))
                return [Place(files[file - (program["version"] < 5)], line, column) for file, line, column in places]
    return []


def _inlined_calls(scope: DIE, address: int) -> Iterator[tuple[int, int, int]]:
    """The file, line and column of each, the outermost first."""
    for child in scope.iter_children():
        if child.tag == "DW_TAG_namespace" or any(address in each for each in _ranges(child)):
            if child.tag == "DW_TAG_inlined_subroutine":
                file, line, column = (_number(child, f"DW_AT_call_{name}") for name in ("file", "line", "column"))
                yield file, line, column
            yield from _inlined_calls(child, address)


def _number(entry: DIE, attribute: str) -> int:
    return int(entry.attributes[attribute].value) if attribute in entry.attributes else 0


def _ranges(entry: DIE) -> Iterator[range]:
    if "DW_AT_high_pc" in entry.attributes:
        low, is_length = _number(entry, "DW_AT_low_pc"), "addr" not in entry.attributes["DW_AT_high_pc"].form
        yield range(low, _number(entry, "DW_AT_high_pc") + low * is_length)
    elif "DW_AT_ranges" in entry.attributes and (lists := entry.dwarfinfo.range_lists()):
        base = _number(entry.cu.get_top_DIE(), "DW_AT_low_pc")
        for each in lists.get_range_list_at_offset(_number(entry, "DW_AT_ranges"), cast(CompileUnit, entry.cu)):
            if isinstance(each, BaseAddressEntry):
                base = each.base_address
            else:
                start = 0 if each.is_absolute else base
                yield range(start + each.begin_offset, start + each.end_offset)
