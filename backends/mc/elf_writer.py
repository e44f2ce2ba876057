"""Writes a relocatable ELF file, laid out as llvm-mc lays it out."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass

from wavecheck.backends.files import encode_text
from wavecheck.backends.integers import align_up
from wavecheck.backends.mc import objects as elf
from wavecheck.backends.mc.leb128 import encode_leb128
from wavecheck.backends.mc.objects import Binding, ObjectFile, Section, Symbol, SymbolType


@dataclass(slots=True, eq=False)
class _Entry:
    """A row of the section table."""

    name: str
    type: int
    flags: int = 0
    alignment: int = 1
    entry_size: int = 0
    data: bytes | bytearray = b""
    link: int = 0
    info: int = 0
    offset: int = 0


def string_table(names: Iterable[str]) -> tuple[bytes, dict[str, int]]:
    """The table and each name's offset. A name that ends another shares its bytes."""
    table, offsets, previous = bytearray(1), {"": 0}, b""
    encoded = {encode_text(name): name for name in names if name}
    for text in sorted(encoded, key=lambda text: text[::-1], reverse=True):
        if not previous.endswith(text):
            table += text + b"\0"
            previous = text
        offsets[encoded[text]] = len(table) - len(text) - 1
    return bytes(table), offsets


def write_elf(file: ObjectFile) -> bytes:
    file.complete()
    return _Writer(file).write()


class _Writer:
    def __init__(self, file: ObjectFile) -> None:
        self.file, self.wide = file, file.bits == 64
        self.word, self.word_size = "Q" if self.wide else "I", file.bits // 8
        self.symbols = sorted(file.symbols, key=lambda symbol: symbol.binding != Binding.LOCAL)
        self.numbers: dict[Symbol | None, int] = {each: number for number, each in enumerate([None, *self.symbols])}
        self.by_name = {symbol.name: symbol for symbol in self.symbols}
        self.strings = _Entry(".strtab", elf.SHT_STRTAB)
        self.table = [_Entry("", 0, alignment=0), self.strings]
        self.indices: dict[Section, int] = {}
        self.groups: dict[str, _Entry] = {}
        self.group_indices: dict[str, int] = {}
        self.dependents: list[_Entry] = []  # the sections that refer to the symbol table and follow it

    def write(self) -> bytes:
        contents = [self._add_section(section) for section in self.file.sections]
        for section, entry in zip(self.file.sections, contents, strict=True):
            entry.link = self.indices[section.linked_to] if section.linked_to else 0
        if self.file.address_significant is not None:
            numbers = b"".join(encode_leb128(self.numbers[symbol]) for symbol in self.file.address_significant)
            self.dependents.append(_Entry(".llvm_addrsig", elf.SHT_LLVM_ADDRSIG, elf.SHF_EXCLUDE, data=numbers))
            self._add(self.dependents[-1])
        symbols = _Entry(".symtab", elf.SHT_SYMTAB, 0, self.word_size, 24 if self.wide else 16, link=1)
        symbols_index = self._add(symbols)
        for entry in (*self.groups.values(), *self.dependents):
            entry.link = symbols_index
        names = [symbol.name for symbol in self.symbols if symbol.type != SymbolType.SECTION]
        self.strings.data, offsets = string_table([*names, *(entry.name for entry in self.table)])
        symbols.data = bytes(symbols.entry_size) + b"".join(self._symbol(each, offsets) for each in self.symbols)
        symbols.info = 1 + sum(symbol.binding == Binding.LOCAL for symbol in self.symbols)

        parts: list[bytes | bytearray] = []
        end = len(self._header(0))
        for entry in (*contents, *self.groups.values(), symbols, *self.dependents, self.strings):
            entry.offset = align_up(end, entry.alignment)
            parts += (bytes(entry.offset - end), b"" if entry.type == elf.SHT_NOBITS else entry.data)
            end = entry.offset + len(parts[-1])
        headers = (self._section_header(entry, offsets) for entry in self.table)
        return b"".join([self._header(align_up(end, self.word_size)), *parts, bytes(-end % self.word_size), *headers])

    def _add(self, entry: _Entry) -> int:
        self.table.append(entry)
        return len(self.table) - 1

    def _add_section(self, section: Section) -> _Entry:
        if section.group and section.group not in self.groups:
            self._add_group(section)
        entry = _Entry(section.name, section.type, section.flags, section.alignment, section.entry_size, section.data)
        members = [self._add(entry)]
        self.indices[section] = members[0]
        if section.relocations:
            self.dependents.append(self._relocations(section))
            members.append(self._add(self.dependents[-1]))
        if section.group:
            self.groups[section.group].data += struct.pack(f"<{len(members)}I", *members)
        return entry

    def _add_group(self, section: Section) -> None:
        flags = struct.pack("<I", elf.GRP_COMDAT * section.comdat)
        group = _Entry(".group", elf.SHT_GROUP, 0, 4, 4, flags, info=self.numbers[self.by_name[section.group]])
        self.groups[section.group], self.group_indices[section.group] = group, self._add(group)

    def _relocations(self, section: Section) -> _Entry:
        with_addends = section.relocations[0].addend is not None
        layout, shift = struct.Struct("<" + self.word * (2 + with_addends)), 32 if self.wide else 8
        data = bytearray()
        for offset, kind, symbol, addend in section.relocations:
            stored = () if addend is None else (addend % (1 << self.file.bits),)
            data += layout.pack(offset, self.numbers[symbol] << shift | kind, *stored)
        prefix, kind = (".rela", elf.SHT_RELA) if with_addends else (".rel", elf.SHT_REL)
        flags = section.flags & elf.SHF_GROUP or elf.SHF_INFO_LINK
        return _Entry(prefix + section.name, kind, flags, self.word_size, layout.size, data, info=self.indices[section])

    def _symbol(self, symbol: Symbol, offsets: dict[str, int]) -> bytes:
        name = 0 if symbol.type == SymbolType.SECTION else offsets[symbol.name]
        index = self.indices[symbol.section] if symbol.section else symbol.special_index
        if not index and symbol.binding == Binding.LOCAL:  # it only names a group
            index = self.group_indices.get(symbol.name, 0)
        kind = (symbol.binding << 4 | symbol.type, symbol.other, index)
        extent = (symbol.value % (1 << self.file.bits), symbol.size % (1 << self.file.bits))
        return (
            struct.pack("<IBBHQQ", name, *kind, *extent) if self.wide else struct.pack("<IIIBBH", name, *extent, *kind)
        )

    def _section_header(self, entry: _Entry, offsets: dict[str, int]) -> bytes:
        return struct.pack(
            f"<2I4{self.word}2I2{self.word}",
            *(offsets[entry.name], entry.type, entry.flags, 0, entry.offset, len(entry.data)),
            *(entry.link, entry.info, entry.alignment, entry.entry_size),
        )

    def _header(self, table_offset: int) -> bytes:
        file, layout = self.file, struct.Struct(f"<4s5B7x2HI3{self.word}I6H")
        return layout.pack(
            *(elf.ELF_MAGIC, 1 + self.wide, 1, 1, file.os_abi, file.abi_version),
            *(file.type, file.machine, 1, 0, 0, table_offset, file.flags),
            *(layout.size, 0, 0, 64 if self.wide else 40, len(self.table), 1),
        )
