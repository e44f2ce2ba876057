"""The tables of an ELF file as they stand in it, read with pyelftools and checked against the file's size."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf import enums
from elftools.elf.structs import ELFStructs

from wavecheck.backends.errors import InputError, Place, Unsupported
from wavecheck.backends.mc import objects as elf
from wavecheck.backends.mc.bundles import bundle_entries

# pyelftools turns the numbers that it knows into their names.
_NUMBERS: dict[str, int] = {
    name: number
    for table, names in vars(enums).items()
    if table.startswith(("ENUM_E", "ENUM_P_TYPE", "ENUM_D_TAG"))
    for name, number in names.items()
}
# Files have many of these, and pyelftools takes 60 microseconds for each.
_SECTIONS = {32: struct.Struct("<10I"), 64: struct.Struct("<IIQQQQIIQQ")}
_SYMBOLS = {32: struct.Struct("<IIIBBH"), 64: struct.Struct("<IBBHQQ")}
_RELOCATIONS = {32: ("<II", "i", 1 << 8), 64: ("<QQ", "q", 1 << 32)}  # the layout, an addend's, and how many types
_CLASSES = {b"\1\1": 32, b"\2\1": 64}  # little-endian
_BIG_ENDIAN = b"\2"


class Header(NamedTuple):
    os_abi: int
    abi_version: int
    version: int
    type: int
    machine: int
    entry: int
    segments_offset: int
    sections_offset: int
    flags: int
    size: int
    segment_entry_size: int
    segment_count: int
    section_entry_size: int
    section_count: int
    names_index: int


class SectionEntry(NamedTuple):
    number: int
    name: str
    name_offset: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class SegmentEntry(NamedTuple):
    type: int
    offset: int
    address: int
    physical_address: int
    file_size: int
    memory_size: int
    flags: int
    alignment: int


class SymbolEntry(NamedTuple):
    name: str  # a section's symbol goes by the section's
    name_offset: int
    value: int
    size: int
    binding: int
    type: int
    other: int
    section: int


class RelocationEntry(NamedTuple):
    offset: int
    type: int
    symbol: int
    addend: int | None


def _fields(record: Any, prefix: str, names: str) -> list[int]:
    return [_NUMBERS.get(value, value) for value in (record[prefix + name] for name in names.split())]


def _size_of(layout: Any) -> int:
    return layout.size if isinstance(layout, struct.Struct) else int(layout.sizeof())


@cache
def _structures(bits: int) -> Any:
    """Making them takes longer than reading most files."""
    structures = ELFStructs(elfclass=bits)
    structures.create_basic_structs()
    structures.create_advanced_structs()
    return structures


class ElfFile:
    def __init__(self, data: bytes, path: str) -> None:
        self.data, self.path = data, path
        self._symbols: dict[int, list[SymbolEntry]] = {}
        if not data.startswith(elf.ELF_MAGIC):
            raise InputError("not an ELF file", Place(path))
        if data[5:6] == _BIG_ENDIAN:
            raise Unsupported("big-endian ELF files are not supported", Place(path))
        if data[4:6] not in _CLASSES:
            raise self.malformed("the header cannot be read")
        self.bits = _CLASSES[data[4:6]]
        self._structs = _structures(self.bits)
        with self._reading("the header"):
            parsed = self._structs.Elf_Ehdr.parse(data)
        fields = "version type machine entry phoff shoff flags ehsize phentsize phnum shentsize shnum shstrndx"
        self.header = Header(data[7], data[8], *_fields(parsed, "e_", fields))
        self.sections = self._read_sections()

    def malformed(self, problem: str) -> InputError:
        return InputError(f"truncated or malformed ELF file: {problem}", Place(self.path))

    @contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        try:
            yield
        except (ELFError, ConstructError, struct.error, OverflowError, ValueError):
            raise self.malformed(f"{what} cannot be read") from None

    def _span(self, offset: int, size: int, what: str) -> bytes:
        if offset + size > len(self.data):
            raise self.malformed(f"{what} goes past the end of the file")
        return self.data[offset : offset + size]

    def _records(self, layout: Any, data: bytes, what: str) -> list[Any]:
        count, remainder = divmod(len(data), _size_of(layout))
        if remainder:
            raise self.malformed(f"{what} ends inside an entry")
        if isinstance(layout, struct.Struct):
            return list(layout.iter_unpack(data))
        stream = io.BytesIO(data)
        with self._reading(what):
            return [layout.parse_stream(stream) for _ in range(count)]

    def _table(self, layout: Any, offset: int, count: int, entry_size: int, what: str) -> list[Any]:
        if count and entry_size != _size_of(layout):
            raise self.malformed(f"{what} has entries of {entry_size} bytes")
        return self._records(layout, self._span(offset, count * entry_size, what), what) if count else []

    def _read_sections(self) -> list[SectionEntry]:
        header = self.header
        if header.sections_offset and not header.section_count:
            raise Unsupported(f"ELF files of {elf.SHN_LORESERVE} sections or more are not supported", Place(self.path))
        extent = (header.sections_offset, header.section_count, header.section_entry_size)
        self.sections = [
            SectionEntry(number, "", *record)
            for number, record in enumerate(self._table(_SECTIONS[self.bits], *extent, "the section table"))
        ]
        stored = [section for section in self.sections if section.type != elf.SHT_NOBITS]
        for section in stored:
            self._span(section.offset + section.size, 0, f"section {section.number}")
        if sum(section.size for section in stored) > len(self.data):
            raise self.malformed("its sections overlap")
        if not header.names_index:
            return self.sections
        strings = self.contents(self.section_at(header.names_index))
        return [section._replace(name=self._string(strings, section.name_offset)) for section in self.sections]

    def _string(self, strings: bytes, offset: int) -> str:
        end = strings.find(b"\0", offset)
        if end < 0:
            raise self.malformed("a name lies outside its string table")
        return strings[offset:end].decode("utf-8", "surrogateescape")

    def section_at(self, number: int) -> SectionEntry:
        if number >= len(self.sections):
            raise self.malformed(f"there is no section {number}")
        return self.sections[number]

    def sections_of_type(self, *types: int) -> list[SectionEntry]:
        return [section for section in self.sections if section.type in types]

    def contents(self, section: SectionEntry) -> bytes:
        return b"" if section.type == elf.SHT_NOBITS else self.data[section.offset : section.offset + section.size]

    def segments(self) -> list[SegmentEntry]:
        extent = (self.header.segments_offset, self.header.segment_count, self.header.segment_entry_size)
        return [
            SegmentEntry(*_fields(record, "p_", "type offset vaddr paddr filesz memsz flags align"))
            for record in self._table(self._structs.Elf_Phdr, *extent, "the program header table")
        ]

    def symbols(self, table: SectionEntry) -> list[SymbolEntry]:
        if table.number not in self._symbols:
            if table.type not in (elf.SHT_SYMTAB, elf.SHT_DYNSYM):
                raise self.malformed(f"section {table.number} is not a symbol table")
            strings = self.contents(self.section_at(table.link))
            records = self._records(_SYMBOLS[self.bits], self.contents(table), table.name)
            self._symbols[table.number] = [self._symbol(record, strings) for record in records]
        return self._symbols[table.number]

    def _symbol(self, record: tuple[int, ...], strings: bytes) -> SymbolEntry:
        name_offset, value, size, info, other, number = (
            record if self.bits == 32 else (record[0], *record[4:], *record[1:4])
        )
        binding, kind = divmod(info, 16)
        section = self.section_at(number) if 0 < number < elf.SHN_LORESERVE else None
        name = section.name if section and kind == elf.SymbolType.SECTION else self._string(strings, name_offset)
        return SymbolEntry(name, name_offset, value, size, binding, kind, other, number)

    def all_symbols(self) -> list[SymbolEntry]:
        """Those of the symbol table, or of the dynamic one in a stripped file, without the null entry."""
        tables = self.sections_of_type(elf.SHT_SYMTAB) or self.sections_of_type(elf.SHT_DYNSYM)
        return self.symbols(tables[0])[1:] if tables else []

    def relocations(self, table: SectionEntry) -> list[RelocationEntry]:
        fields, addend, types = _RELOCATIONS[self.bits]
        layout = struct.Struct(fields + addend * (table.type == elf.SHT_RELA))
        return [
            RelocationEntry(offset, info % types, info // types, rest[0] if rest else None)
            for offset, info, *rest in self._records(layout, self.contents(table), table.name)
        ]

    @cached_property
    def relocation_tables(self) -> dict[int, list[SectionEntry]]:
        """By the section that they apply to. Those for the dynamic loader are left out."""
        tables: dict[int, list[SectionEntry]] = {}
        for table in self.sections_of_type(elf.SHT_REL, elf.SHT_RELA):
            if not table.flags & elf.SHF_ALLOC:
                tables.setdefault(table.info, []).append(table)
        return tables

    def group(self, section: SectionEntry) -> tuple[int, list[int]]:
        """A section group's flags and members."""
        flags, *members = self._records(self._structs.Elf_word(""), self.contents(section), section.name) or [0]
        return flags, members

    def dynamic_string(self, tag: int) -> str | None:
        for table in self.sections_of_type(elf.SHT_DYNAMIC):
            for record in self._records(self._structs.Elf_Dyn, self.contents(table), table.name):
                if _fields(record, "d_", "tag") == [tag]:
                    return self._string(self.contents(self.section_at(table.link)), record["d_val"])
        return None

    def linked_symbol(self, section: SectionEntry, number: int) -> SymbolEntry | None:
        """A symbol that a relocation table or a group names by its number."""
        if not number:
            return None
        symbols = self.symbols(self.section_at(section.link))
        if number >= len(symbols):
            raise self.malformed(f"{section.name} refers to symbol {number}, which does not exist")
        return symbols[number]


def elf_files(data: bytes, path: str) -> list[ElfFile]:
    """The file itself, or the code objects in an offload bundle."""
    if data.startswith((elf.OFFLOAD_BUNDLE_MAGIC, elf.COMPRESSED_BUNDLE_MAGIC)):
        entries = [entry for entry in bundle_entries(data, path) if entry.data.startswith(elf.ELF_MAGIC)]
        if not entries:
            raise InputError("the offload bundle holds no ELF file", Place(path))
        return [ElfFile(entry.data, f"{path}({entry.name})") for entry in entries]
    return [ElfFile(data, path)]
