"""llvm-objdump's tables: sections, symbols, relocations and contents."""

from collections.abc import Iterator, Sequence

from wavecheck.backends.mc import objects as elf
from wavecheck.backends.mc.architecture import Architecture
from wavecheck.backends.mc.dump.rows import hex_rows
from wavecheck.backends.mc.elf_file import ElfFile, SectionEntry, SymbolEntry
from wavecheck.backends.mc.objects import Binding, SymbolType

_VISIBILITIES = {0: "", elf.STV_INTERNAL: " .internal", elf.STV_HIDDEN: " .hidden", elf.STV_PROTECTED: " .protected"}
_TYPE_LETTERS: dict[int, str] = {
    SymbolType.OBJECT: "  O",
    SymbolType.COMMON: "  O",
    SymbolType.FUNC: "  F",
    SymbolType.FILE: " df",
    SymbolType.SECTION: " d ",
    SymbolType.TLS: "   ",
    SymbolType.OS_SPECIFIC: "i  ",
}
_SCOPE_LETTERS: dict[int, str] = {Binding.LOCAL: "l ", Binding.GLOBAL: "g ", Binding.WEAK: " w", Binding.UNIQUE: "u "}


def section_table(file: ElfFile, sections: Sequence[SectionEntry]) -> Iterator[str]:
    width, digits = max([13, *(len(section.name) for section in sections)]), file.bits // 4
    yield from ("", "Sections:", f"Idx {'Name':<{width}} Size     {'VMA':<{digits}} Type")
    for section in sections:
        code, empty = section.flags & elf.SHF_EXECINSTR, section.type == elf.SHT_NOBITS
        kinds = {
            "TEXT": code,
            "DATA": section.flags & elf.SHF_ALLOC and not code and not empty,
            "BSS": section.flags & (elf.SHF_ALLOC | elf.SHF_WRITE) and empty,
            "DEBUG": section.name.startswith(".debug"),
        }
        kind = ", ".join(name for name, holds in kinds.items() if holds)
        yield f"{section.number:3} {section.name:<{width}} {section.size:08x} {section.address:0{digits}x} {kind}"


def symbol_table(file: ElfFile) -> Iterator[str]:
    yield from ("", "SYMBOL TABLE:")
    for table in file.sections_of_type(elf.SHT_SYMTAB):
        yield from (_symbol_row(file, symbol) for symbol in file.symbols(table)[1:])


def _symbol_row(file: ElfFile, symbol: SymbolEntry) -> str:
    scope, value, size, digits = _SCOPE_LETTERS.get(symbol.binding, "  "), symbol.value, symbol.size, file.bits // 4
    if 0 < symbol.section < elf.SHN_LORESERVE:
        section = file.sections[symbol.section].name
    elif symbol.section == elf.SHN_ABS:
        section = "*ABS*"
    else:
        scope, section = scope if symbol.binding == Binding.WEAK else "  ", "*UND*"
    if symbol.section == elf.SHN_COMMON:
        section, value, size = "*COM*", size, value
    flags, other = _TYPE_LETTERS.get(symbol.type, "   "), _VISIBILITIES.get(symbol.other, f" {symbol.other:#04x}")
    return f"{value:0{digits}x} {scope}  {flags} {section}\t{size:0{digits}x}{other} {symbol.name}"


def relocations_of(file: ElfFile, architecture: Architecture, section: SectionEntry) -> Iterator[tuple[int, str, str]]:
    """The offset, the type and the value of each."""
    for table in file.relocation_tables.get(section.number, ()):
        for offset, kind, number, addend in file.relocations(table):
            symbol = file.linked_symbol(table, number)
            value = (symbol.name if symbol else "*ABS*") + (f"{addend:+#x}" if addend else "")
            yield offset, architecture.relocation_name(kind), value


def relocation_table(file: ElfFile, architecture: Architecture, sections: Sequence[SectionEntry]) -> Iterator[str]:
    digits = file.bits // 4
    for section in sections:
        if rows := list(relocations_of(file, architecture, section)):
            yield from ("", f"RELOCATION RECORDS FOR [{section.name}]:", f"{'OFFSET':<{digits}} {'TYPE':<24} VALUE")
            yield from (f"{offset:0{digits}x} {kind:<24} {value}" for offset, kind, value in rows)


def section_contents(file: ElfFile, sections: Sequence[SectionEntry]) -> Iterator[str]:
    for section in sections:
        if not section.size:
            continue
        yield f"Contents of section {section.name}:"
        if section.type == elf.SHT_NOBITS:
            yield f"<skipping contents of bss section at [{section.address:04x}, {section.address + section.size:04x})>"
        for address, digits, text in hex_rows(file.contents(section), section.address):
            yield f" {address:04x} {digits}  {text}"
