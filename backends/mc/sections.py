"""The assembler's table of sections."""

import re

from wavecheck.backends.mc import objects as elf
from wavecheck.backends.mc.expressions import Name
from wavecheck.backends.mc.limits import MAX_SECTIONS, LimitError
from wavecheck.backends.mc.objects import ObjectFile, Section
from wavecheck.backends.mc.symbols import SymbolTable

FLAG_LETTERS = {
    "a": elf.SHF_ALLOC,
    "e": elf.SHF_EXCLUDE,
    "x": elf.SHF_EXECINSTR,
    "w": elf.SHF_WRITE,
    "M": elf.SHF_MERGE,
    "S": elf.SHF_STRINGS,
    "T": elf.SHF_TLS,
    "o": elf.SHF_LINK_ORDER,
    "G": elf.SHF_GROUP,
    "R": elf.SHF_GNU_RETAIN,
}
SECTION_TYPES = {
    "progbits": elf.SHT_PROGBITS,
    "nobits": elf.SHT_NOBITS,
    "note": elf.SHT_NOTE,
    "init_array": elf.SHT_INIT_ARRAY,
    "fini_array": elf.SHT_FINI_ARRAY,
    "preinit_array": elf.SHT_PREINIT_ARRAY,
    "llvm_linker_options": 0x6FFF_4C01,
    "llvm_dependent_libraries": 0x6FFF_4C04,
    "llvm_offloading": 0x6FFF_4C0B,
}
_TYPE_NAMES = {number: name for name, number in SECTION_TYPES.items()}
# What a section is when its directive does not say, by its name up to the second dot.
_DEFAULTS = {
    ".text": ("ax", "progbits"),
    ".init": ("ax", "progbits"),
    ".fini": ("ax", "progbits"),
    ".rodata": ("a", "progbits"),
    ".data": ("aw", "progbits"),
    ".bss": ("aw", "nobits"),
    ".tdata": ("awT", "progbits"),
    ".tbss": ("awT", "nobits"),
    ".init_array": ("aw", "init_array"),
    ".fini_array": ("aw", "fini_array"),
    ".preinit_array": ("aw", "preinit_array"),
    ".note": ("", "note"),
}
_PLAIN_NAME = re.compile(r"[\w.]+", re.ASCII)


def flag_bits(letters: str) -> int:
    return sum(FLAG_LETTERS[letter] for letter in set(letters))


def default_section(name: str) -> Section:
    letters, kind = _DEFAULTS.get("." + name[1:].partition(".")[0], ("", "progbits"))
    return Section(name, SECTION_TYPES[kind], flag_bits(letters)) if name.startswith(".") else Section(name)


class Sections:
    def __init__(self, file: ObjectFile, names: SymbolTable) -> None:
        self.symbols: dict[Section, Name] = {}  # the STT_SECTION symbol of each
        self.previous: Section | None = None
        self.stack: list[tuple[Section, Section | None]] = []
        self._file, self._names = file, names
        self._known: dict[tuple[str, str, int | None, Section | None], Section] = {}
        self._unique_ids: dict[Section, int | None] = {}

    def get(self, name: str) -> Section:
        return self._known.get((name, "", None, None)) or self.add(default_section(name))

    def add(self, section: Section, unique_id: int | None = None) -> Section:
        """The section itself, or the earlier one that it names."""
        known = self._known.setdefault((section.name, section.group, unique_id, section.linked_to), section)
        if known is section:
            if len(self._known) > MAX_SECTIONS:
                raise LimitError(f"the object grows past the limit of {MAX_SECTIONS} sections")
            self._unique_ids[section] = unique_id
            self._file.sections.append(section)
            self.symbols[section] = self._names.for_section(section)
            if section.group:
                self._names[section.group].relocated = True
        return known

    def directive_for(self, section: Section) -> str:
        unique_id = self._unique_ids[section]
        if section.name in (".text", ".data") and unique_id is None and not section.group:
            return f"\t{section.name}"
        letters = "".join(letter for letter, bit in FLAG_LETTERS.items() if section.flags & bit)
        fields = [_quoted(section.name), f'"{letters}"', f"@{_TYPE_NAMES.get(section.type, hex(section.type))}"]
        if section.entry_size:
            fields.append(str(section.entry_size))
        if section.flags & elf.SHF_LINK_ORDER:
            fields.append(_quoted(section.linked_to.name) if section.linked_to else "0")
        if section.group:
            fields += [_quoted(section.group), *["comdat"] * section.comdat]
        if unique_id is not None:
            fields += ["unique", str(unique_id)]
        return "\t.section\t" + ",".join(fields)


def _quoted(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else f'"{name}"'
