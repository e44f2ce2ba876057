"""The line of the user's source that an instruction came from, where the code object has DWARF line tables."""

import io
import os
from itertools import pairwise

from elftools.common.exceptions import DWARFError, ELFError
from elftools.elf.elffile import ELFFile

from wavecheck.backends.amdgpu.assembler.relocations import RELOCATION_TYPES
from wavecheck.backends.errors import Place
from wavecheck.backends.mc.elf_writer import write_elf
from wavecheck.backends.mc.link import Image
from wavecheck.backends.mc.objects import ObjectFile, Section


def source_line(file: ObjectFile, image: Image, address: int) -> Place | None:
    file.complete()
    segment = image.segment_at(address)
    if segment is None or not file.section(".debug_line"):
        return None
    # Linked tables hold the file's own addresses. Others get them here, with each other section out of the way.
    wanted = address - segment.address + segment.section.address
    tables = [_relocated(each, segment.section) for each in file.sections if each.name.startswith(".debug_")]
    try:
        return _look_up(write_elf(ObjectFile(file.path, file.machine, file.bits, sections=tables)), wanted)
    except (DWARFError, ELFError, LookupError, AssertionError, ValueError):
        return None  # the fault matters more than where it came from


def _relocated(table: Section, code: Section) -> Section:
    data = bytearray(table.data)
    for offset, kind, symbol, addend in table.relocations:
        if symbol and kind in RELOCATION_TYPES:
            size = RELOCATION_TYPES[kind].size
            elsewhere = symbol.section is not None and symbol.section.executable and symbol.section is not code
            value = symbol.value + (addend or 0) + (elsewhere << 48)
            data[offset : offset + size] = (value % (1 << 8 * size)).to_bytes(size, "little")
    return Section(table.name, data=data)


def _look_up(elf: bytes, address: int) -> Place | None:
    dwarf = ELFFile(io.BytesIO(elf)).get_dwarf_info()
    for program in filter(None, map(dwarf.line_program_for_CU, dwarf.iter_CUs())):
        for row, following in pairwise(entry.state for entry in program.get_entries() if entry.state):
            if row.line and not row.end_sequence and row.address <= address < following.address:
                name = program["file_entry"][row.file - (program["version"] < 5)].name
                return Place(os.fsdecode(name), row.line, row.column)
    return None
