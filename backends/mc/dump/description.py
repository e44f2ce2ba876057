"""The parts of llvm-readobj's description of an ELF file."""

import re
from collections.abc import Collection, Iterable, Iterator

from wavecheck.backends.mc import objects as elf
from wavecheck.backends.mc.architecture import Architecture, NoteText
from wavecheck.backends.mc.dump import names
from wavecheck.backends.mc.dump.outline import Outline, hexadecimal
from wavecheck.backends.mc.dump.rows import hex_rows, printable
from wavecheck.backends.mc.elf_file import ElfFile, SectionEntry, SymbolEntry
from wavecheck.backends.mc.objects import Note, split_notes

_DT_SONAME = 14
_NT_GNU_BUILD_ID = 3
_STRING = re.compile(rb"[^\0]+")


def _order_in_llvm_12(symbol: SymbolEntry) -> tuple[bool, bool, int, str]:
    """Files, local symbols by name, sections, then the other symbols by name (its ELFSymbolData::operator<)."""
    section = symbol.section if symbol.type == elf.SymbolType.SECTION else 0
    return symbol.binding != elf.Binding.LOCAL, symbol.type != elf.SymbolType.FILE, section, symbol.name


class Description(Outline):
    def __init__(self, file: ElfFile, architecture: Architecture, expand_relocations: bool = False) -> None:
        super().__init__()
        self.file, self.architecture, self.expand_relocations = file, architecture, expand_relocations
        self.add("")
        self.fields(File=file.path, Format=architecture.format, Arch=architecture.name)
        self.fields(AddressSize=f"{file.bits}bit", LoadName=file.dynamic_string(_DT_SONAME) or "<Not found>")

    def file_header(self) -> None:
        file, header, architecture = self.file, self.file.header, self.architecture
        with self.block("ElfHeader {"):
            with self.block("Ident {"):
                self.fields(Magic="(7F 45 4C 46)", Class=f"{file.bits}-bit ({hexadecimal(file.bits // 32)})")
                self.fields(DataEncoding="LittleEndian (0x1)", FileVersion=file.data[6])
                self.choice("OS/ABI", header.os_abi, {**names.OS_ABIS, **architecture.os_abis})
                self.fields(ABIVersion=header.abi_version, Unused=f"({file.data[9:16].hex(' ').upper()})")
            self.choice("Type", header.type, names.FILE_TYPES)
            self.choice("Machine", header.machine, {header.machine: architecture.machine})
            self.fields(Version=header.version)
            self.numbers(Entry=header.entry, ProgramHeaderOffset=header.segments_offset)
            self.numbers(SectionHeaderOffset=header.sections_offset)
            self.flags("Flags", header.flags, architecture.header_flags(header))
            self.fields(HeaderSize=header.size, ProgramHeaderEntrySize=header.segment_entry_size)
            self.fields(ProgramHeaderCount=header.segment_count, SectionHeaderEntrySize=header.section_entry_size)
            self.fields(SectionHeaderCount=header.section_count, StringTableSectionIndex=header.names_index)

    def sections(self, relocations: bool, symbols: bool, data: bool) -> None:
        members: dict[int, list[SymbolEntry]] = {}
        for symbol in self.file.all_symbols() if symbols else ():
            members.setdefault(symbol.section or -1, []).append(symbol)
        with self.block("Sections ["):
            for section in self.file.sections:
                with self.block("Section {"):
                    self._section_header(section)
                    if relocations:
                        with self.block("Relocations ["):
                            self._relocations(section)
                    if symbols:
                        self._symbols("Symbols", members.get(section.number, ()))
                    if data and section.type != elf.SHT_NOBITS:
                        self.data("SectionData", self.file.contents(section))

    def _section_header(self, section: SectionEntry) -> None:
        types = {section.type: "Unknown", **names.SECTION_TYPES, **self.architecture.section_types}
        self.fields(Index=section.number, Name=f"{section.name} ({section.name_offset})")
        self.choice("Type", section.type, types)
        self.bits("Flags", section.flags, names.SECTION_FLAGS)
        self.numbers(Address=section.address, Offset=section.offset)
        self.fields(Size=section.size, Link=section.link, Info=section.info)
        self.fields(AddressAlignment=section.alignment, EntrySize=section.entry_size)

    def segments(self) -> None:
        with self.block("ProgramHeaders ["):
            for segment in self.file.segments():
                types = {segment.type: "Unknown", **names.SEGMENT_TYPES, **self.architecture.segment_types}
                with self.block("ProgramHeader {"):
                    self.choice("Type", segment.type, types)
                    self.numbers(Offset=segment.offset, VirtualAddress=segment.address)
                    self.numbers(PhysicalAddress=segment.physical_address)
                    self.fields(FileSize=segment.file_size, MemSize=segment.memory_size)
                    self.bits("Flags", segment.flags, names.SEGMENT_FLAGS)
                    self.fields(Alignment=segment.alignment)

    def relocations(self) -> None:
        with self.block("Relocations ["):
            for table in self.file.sections_of_type(elf.SHT_REL, elf.SHT_RELA):
                with self.block(f"Section ({table.number}) {table.name} {{"):
                    self._relocations(table)

    def _relocations(self, table: SectionEntry) -> None:
        is_table = table.type in (elf.SHT_REL, elf.SHT_RELA)
        for offset, kind, number, addend in self.file.relocations(table) if is_table else ():
            symbol, type_name = self.file.linked_symbol(table, number), self.architecture.relocation_name(kind)
            name = symbol.name if symbol and symbol.name else "-"
            addends = {} if addend is None else {"Addend": hexadecimal(addend % (1 << self.file.bits))}
            if self.expand_relocations:
                with self.block("Relocation {"):
                    self.numbers(Offset=offset)
                    self.fields(Type=f"{type_name} ({kind})", Symbol=f"{name} ({number})", **addends)
            else:
                self.add(" ".join([hexadecimal(offset), type_name, name, *addends.values()]))

    def symbols(self, dynamic: bool, by_name: bool = False) -> None:
        tables = self.file.sections_of_type(elf.SHT_DYNSYM if dynamic else elf.SHT_SYMTAB)
        symbols = list(self.file.symbols(tables[0])) if tables else []
        if by_name:
            symbols[1:] = sorted(symbols[1:], key=_order_in_llvm_12)
        self._symbols("DynamicSymbols" if dynamic else "Symbols", symbols)

    def _symbols(self, heading: str, symbols: Iterable[SymbolEntry]) -> None:
        types = {**names.SYMBOL_TYPES, **self.architecture.symbol_types}
        with self.block(f"{heading} ["):
            for symbol in symbols:
                with self.block("Symbol {"):
                    self.fields(Name=f"{symbol.name} ({symbol.name_offset})", Value=hexadecimal(symbol.value))
                    self.fields(Size=symbol.size)
                    self.choice("Binding", symbol.binding, names.BINDINGS)
                    self.choice("Type", symbol.type, types)
                    self._visibility(symbol.other)
                    ordinary = 0 < symbol.section < elf.SHN_LORESERVE
                    home = (
                        self.file.sections[symbol.section].name if ordinary else names.special_section(symbol.section)
                    )
                    self.choice("Section", symbol.section, {symbol.section: home})

    def _visibility(self, other: int) -> None:
        if other:
            self.flags("Other", other, {name: bits for bits, name in names.VISIBILITIES.items() if other & 3 == bits})
        else:
            self.fields(Other=0)

    def named_sections(self, wanted: Collection[str]) -> Iterator[SectionEntry]:
        return (each for each in self.file.sections if each.name in wanted or str(each.number) in wanted)

    def strings(self, wanted: Collection[str]) -> None:
        for section in self.named_sections(wanted):
            self.lines += ("", f"String dump of section '{section.name}':")
            for found in _STRING.finditer(self.file.contents(section)):
                self.add(f"[{found.start():6x}] {printable(found[0])}")

    def hex_dump(self, wanted: Collection[str]) -> None:
        for section in self.named_sections(wanted):
            self.lines += ("", f"Hex dump of section '{section.name}':")
            for address, digits, text in hex_rows(self.file.contents(section), section.address):
                self.add(f"{address:#010x} {digits} {text}")

    def groups(self) -> None:
        file, groups = self.file, self.file.sections_of_type(elf.SHT_GROUP)
        with self.block("Groups {"):
            for group in groups:
                (flags, members), signature = file.group(group), file.linked_symbol(group, group.info)
                with self.block("Group {"):
                    self.fields(Name=f"{group.name} ({group.name_offset})", Index=group.number)
                    self.fields(Link=group.link, Info=group.info)
                    self.choice("Type", flags, {flags: "COMDAT" if flags & elf.GRP_COMDAT else "(unknown)"})
                    self.fields(Signature=signature.name if signature else "")
                    with self.block("Section(s) in group ["):
                        for number in members:
                            self.add(f"{file.section_at(number).name} ({number})")
            if not groups:
                self.add("There are no group sections in the file.")

    def notes(self) -> None:
        with self.block("NoteSections ["):
            for section in self.file.sections_of_type(elf.SHT_NOTE):
                with self.block("NoteSection {"):
                    self.fields(Name=section.name)
                    self.numbers(Offset=section.offset, Size=section.size)
                    with self.block("Notes ["):
                        for note in split_notes(self.file.contents(section), self.file.path):
                            self._note(note)

    def _note(self, note: Note) -> None:
        described = self.architecture.describe_note(note) or NoteText(f"Unknown ({note.type:#010x})")
        if (note.owner, note.type) == ("GNU", _NT_GNU_BUILD_ID):
            described = NoteText("NT_GNU_BUILD_ID (unique build ID bitstring)", "Build ID", note.description.hex())
        with self.block("{"):
            self.fields(Owner=note.owner, **{"Data size": hexadecimal(len(note.description))}, Type=described.type)
            if described.heading:
                self.add(f"{described.heading}: {described.text}")
            elif note.description:
                self.data("Description data", note.description)
