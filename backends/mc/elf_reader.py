"""Turns a relocatable or linked ELF file into the object that the linker takes."""

from bisect import bisect_right

from wavecheck.backends.errors import InputError, Place, Unsupported
from wavecheck.backends.mc import objects as elf
from wavecheck.backends.mc.elf_file import ElfFile, SectionEntry, SymbolEntry
from wavecheck.backends.mc.limits import MAX_ALIGNMENT, MAX_OBJECT_BYTES
from wavecheck.backends.mc.objects import Binding, ObjectFile, Relocation, Section, Symbol, SymbolType

_TABLES = (0, elf.SHT_SYMTAB, elf.SHT_STRTAB, elf.SHT_REL, elf.SHT_RELA, elf.SHT_DYNSYM, elf.SHT_GROUP)
_BINDINGS, _SYMBOL_TYPES = {each.value: each for each in Binding}, {each.value: each for each in SymbolType}


def read_elf(data: bytes, path: str) -> ObjectFile:
    return _Reader(ElfFile(data, path)).read()


class _Reader:
    def __init__(self, file: ElfFile) -> None:
        self.file, self.linked = file, file.header.type != elf.ET_REL
        self.sections: dict[int, Section] = {}
        self.symbols: dict[int, Symbol] = {}  # by the identity of its entry: two entries may be equal

    def read(self) -> ObjectFile:
        file, header = self.file, self.file.header
        if header.type not in (elf.ET_REL, elf.ET_EXEC, elf.ET_DYN) or not file.sections:
            raise Unsupported("only objects and linked files that have a section table are supported", Place(file.path))
        entries = [entry for entry in file.sections if entry.type not in (*_TABLES, elf.SHT_LLVM_ADDRSIG)]
        if sum(entry.size for entry in entries) > MAX_OBJECT_BYTES:
            raise InputError(f"the sections are past the limit of {MAX_OBJECT_BYTES} bytes", Place(file.path))
        self.sections = {entry.number: self._section(entry) for entry in entries}
        for entry in entries:
            if entry.flags & elf.SHF_LINK_ORDER:
                self.sections[entry.number].linked_to = self.sections.get(entry.link)
        for group in file.sections_of_type(elf.SHT_GROUP):
            self._read_group(group)
        symbols = [self._symbol(entry) for entry in file.all_symbols()]
        for table in file.sections_of_type(elf.SHT_REL, elf.SHT_RELA):
            if not self.linked or table.flags & elf.SHF_ALLOC:  # a linker has applied the others
                self._read_relocations(table)
        identity = (header.machine, file.bits, header.flags, header.os_abi, header.abi_version, header.type)
        return ObjectFile(file.path, *identity, header.entry, list(self.sections.values()), symbols)

    def _section(self, entry: SectionEntry) -> Section:
        if entry.alignment > MAX_ALIGNMENT:
            raise self.file.malformed(f"the alignment of {entry.name} is past the limit of {MAX_ALIGNMENT}")
        data = bytearray(entry.size) if entry.type == elf.SHT_NOBITS else bytearray(self.file.contents(entry))
        return Section(entry.name, entry.type, entry.flags, entry.alignment or 1, entry.entry_size, data, entry.address)

    def _read_group(self, group: SectionEntry) -> None:
        (flags, members), signature = self.file.group(group), self.file.linked_symbol(group, group.info)
        for section in map(self.sections.get, members):
            if section and signature:
                section.group, section.comdat = signature.name, bool(flags & elf.GRP_COMDAT)

    def _symbol(self, entry: SymbolEntry) -> Symbol:
        if id(entry) not in self.symbols:
            try:
                kind = _BINDINGS[entry.binding], _SYMBOL_TYPES[entry.type], entry.other
            except KeyError:
                raise self.file.malformed(f"symbol '{entry.name}' has an unknown binding or type") from None
            section = self.sections.get(entry.section)
            value = entry.value - section.address if section and self.linked else entry.value
            special_index = entry.section if entry.section >= elf.SHN_LORESERVE else 0
            self.symbols[id(entry)] = Symbol(entry.name, section, value, entry.size, *kind, special_index)
        return self.symbols[id(entry)]

    def _read_relocations(self, table: SectionEntry) -> None:
        if self.linked:
            targets = [each for each in self.sections.values() if each.flags & elf.SHF_ALLOC and each.data]
            targets.sort(key=lambda section: section.address)
        else:
            targets = [self.sections[table.info]] if table.info in self.sections else []
        starts = [section.address * self.linked for section in targets]
        for offset, kind, number, addend in self.file.relocations(table):
            index, entry = bisect_right(starts, offset) - 1, self.file.linked_symbol(table, number)
            if index < 0:
                raise self.file.malformed(f"a relocation in {table.name} applies to no section")
            symbol = self._symbol(entry) if entry else None
            targets[index].relocations.append(Relocation(offset - starts[index], kind, symbol, addend))
