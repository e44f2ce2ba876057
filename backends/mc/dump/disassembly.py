"""`llvm-objdump -d`: the code of an ELF file, symbol by symbol."""

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Collection, Iterator
from itertools import groupby
from typing import NamedTuple

from wavecheck.backends.mc import objects as elf
from wavecheck.backends.mc.architecture import Architecture, Columns, Disassembler, Location
from wavecheck.backends.mc.dump.rows import printable
from wavecheck.backends.mc.dump.tables import relocations_of
from wavecheck.backends.mc.elf_file import ElfFile, SectionEntry, SymbolEntry
from wavecheck.backends.mc.objects import SymbolType

_ZEROS = re.compile(rb"\0{8,}")
_MAPPING_SYMBOL = re.compile(r"\$[xd]|\.L0 ")  # marks for tools, which no reader wants as labels
_ADDRESS_SPACE = 1 << 64


class Request(NamedTuple):
    everything: bool = False  # data too
    sections: Collection[str] = ()
    symbols: Collection[str] = ()
    relocations: bool = False
    zeros: bool = False
    columns: Columns = Columns()


class Disassembly:
    def __init__(self, file: ElfFile, architecture: Architecture, disassembler: Disassembler, request: Request) -> None:
        self.file, self.architecture, self.disassembler, self.request = file, architecture, disassembler, request
        self.digits = file.bits // 4
        self.symbols: dict[int, list[SymbolEntry]] = {}  # of each section, by address and then by name
        for symbol in sorted(file.all_symbols(), key=lambda symbol: (symbol.value, symbol.name, symbol.type)):
            if symbol.name and symbol.type != SymbolType.SECTION and not _MAPPING_SYMBOL.match(symbol.name):
                self.symbols.setdefault(symbol.section, []).append(symbol)
        self.pending: deque[tuple[int, str, str]] = deque()  # the current section's relocations, still to be shown

    def lines(self) -> Iterator[str]:
        request = self.request
        for section in self.file.sections:
            is_code = request.everything or section.flags & elf.SHF_EXECINSTR
            if section.size and (section.name in request.sections if request.sections else is_code):
                lines = self._section(section)
                if (first := next(lines, None)) is not None:
                    yield from ("", f"Disassembly of section {section.name}:", first)
                    yield from lines

    def _section(self, section: SectionEntry) -> Iterator[str]:
        data, end = self.file.contents(section), section.address + section.size
        symbols = self.symbols.setdefault(section.number, [])
        labels = {each.value: each.name for each in reversed(symbols) if each.type == SymbolType.NOTYPE}
        if not symbols or symbols[0].value > section.address:
            kind = SymbolType.FUNC if section.flags & elf.SHF_EXECINSTR else SymbolType.OBJECT
            symbols.insert(0, SymbolEntry(section.name, 0, section.address, 0, 0, kind, 0, section.number))
        if self.request.relocations:
            relocations = relocations_of(self.file, self.architecture, section)
            self.pending = deque(sorted(relocations, key=lambda each: each[0]))
        inside = (symbol for symbol in symbols if section.address <= symbol.value < end)
        groups = [list(group) for _, group in groupby(inside, key=lambda symbol: symbol.value)]
        for group, stop in zip(groups, [*(group[0].value for group in groups[1:]), end], strict=False):
            wanted = self.request.symbols
            if shown := [symbol for symbol in group if symbol.name in wanted] if wanted else group[-1:]:
                start = group[0].value
                yield ""
                yield from (
                    f"{start:0{self.digits}x} " * self.request.columns.address + f"<{each.name}>:" for each in shown
                )
                span = data[start - section.address : stop - section.address]
                yield from self._symbol(section, group, span, labels) if data else ["..."]

    def _symbol(
        self, section: SectionEntry, group: list[SymbolEntry], data: bytes, labels: dict[int, str]
    ) -> Iterator[str]:
        address, offset = group[0].value, 0
        for symbol in group:
            if record := self.disassembler.describe(symbol, data):
                text, offset = record
                yield text
                break
        types = {symbol.type for symbol in group}
        is_data = SymbolType.OBJECT in types and SymbolType.FUNC not in types
        if is_data and section.flags & elf.SHF_EXECINSTR and not self.request.everything:
            for start in range(offset, len(data), 8):
                row = data[start : start + 8]
                yield f"{address + start:8x}: {row.hex(' '):<23}         {printable(row)}"
        else:
            yield from self._code(section, address + offset, data[offset:], labels)

    def _code(self, section: SectionEntry, start: int, data: bytes, labels: dict[int, str]) -> Iterator[str]:
        disassembler, pending, offset = self.disassembler, self.pending, 0
        first = start - section.address if self.file.header.type == elf.ET_REL else start  # as relocations count
        while pending and pending[0][0] < first:
            pending.popleft()
        while offset < len(data):
            limit = min(pending[0][0] - first, len(data)) if pending else len(data)
            if not self.request.zeros and (zeros := _ZEROS.match(data, offset, limit)):
                yield "\t\t..."
                offset += (zeros.end() - offset) // 4 * 4
                continue
            address, window = start + offset, self._window(section, start + offset)
            decoded = disassembler.decode(window, Location(address, labels))
            size = decoded.size if decoded else disassembler.invalid_size(window)
            line = disassembler.line(address, window[:size], decoded, self.request.columns)
            branches = decoded and decoded.branch_target
            yield line if branches is None else line + self._target(section, (address + branches) % _ADDRESS_SPACE)
            offset += size
            while pending and pending[0][0] < first + offset:
                place, name, value = pending.popleft()
                yield f"\t\t{self._relocation_address(place - first + start)}{name}\t{value}"

    def _window(self, section: SectionEntry, address: int) -> bytes:
        """Enough for an instruction, which may run on past the next symbol."""
        start = section.offset + address - section.address
        return self.file.data[start : min(start + self.disassembler.longest, section.offset + section.size)]

    def _relocation_address(self, address: int) -> str:
        return "\t" * (self.file.bits == 32) + f"{address:0{self.digits}x}:  " * self.request.columns.address

    def _target(self, section: SectionEntry, address: int) -> str:
        """The symbol at or before a branch's target."""
        candidates = [section]
        if self.file.header.type != elf.ET_REL:
            candidates = sorted((each for each in self.file.sections if each.address <= address), key=_last_first)
        for candidate in candidates:
            symbols = self.symbols.get(candidate.number, [])
            if index := bisect_right(symbols, address, key=lambda symbol: symbol.value):
                name, distance = symbols[index - 1].name, address - symbols[index - 1].value
                return f" <{name}+{distance:#x}>" if distance else f" <{name}>"
        return ""


def _last_first(section: SectionEntry) -> int:
    return -section.address
