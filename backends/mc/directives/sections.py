"""Creating sections and switching between them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from wavecheck.backends.errors import InputError, Unsupported
from wavecheck.backends.mc import objects as elf
from wavecheck.backends.mc.expressions import Name, error_at
from wavecheck.backends.mc.lexer import quote
from wavecheck.backends.mc.limits import MAX_SECTIONS, LimitError
from wavecheck.backends.mc.objects import Section
from wavecheck.backends.mc.parser import Operands
from wavecheck.backends.mc.target import Directive

if TYPE_CHECKING:
    from wavecheck.backends.mc.assembler import Assembler

_FLAGS = {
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
_SUN_FLAGS = {"alloc": "a", "execinstr": "x", "write": "w", "tls": "T", "exclude": "e"}
_TYPES = {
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
_TYPE_NAMES = {number: name for name, number in _TYPES.items()}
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
_NAME = re.compile(r'[^\s,"]+')
_PLAIN_NAME = re.compile(r"[\w.]+", re.ASCII)
_UNIQUE = re.compile(r",\s*unique\s*,")


def _flag_bits(letters: str) -> int:
    return sum(_FLAGS[letter] for letter in set(letters))


def default_section(name: str) -> Section:
    letters, kind = _DEFAULTS.get("." + name[1:].partition(".")[0], ("", "progbits"))
    return Section(name, _TYPES[kind], _flag_bits(letters)) if name.startswith(".") else Section(name)


class Sections:
    def __init__(self, assembler: Assembler) -> None:
        self.symbols: dict[Section, Name] = {}  # the STT_SECTION symbol of each
        self.previous: Section | None = None
        self.stack: list[tuple[Section, Section | None]] = []
        self._assembler = assembler
        self._known: dict[tuple[str, str, int | None, Section | None], Section] = {}
        self._unique_ids: dict[Section, int | None] = {}
        self._announced = False

    def get(self, name: str) -> Section:
        return self._known.get((name, "", None, None)) or self.add(default_section(name))

    def add(self, section: Section, unique_id: int | None = None) -> Section:
        """The section itself, or the earlier one that it names."""
        known = self._known.setdefault((section.name, section.group, unique_id, section.linked_to), section)
        if known is section:
            if len(self._known) > MAX_SECTIONS:
                raise LimitError(f"the object grows past the limit of {MAX_SECTIONS} sections")
            self._unique_ids[section] = unique_id
            self._assembler.object.sections.append(section)
            self.symbols[section] = self._assembler.symbols.for_section(section)
            if section.group:
                self._assembler.symbols[section.group].relocated = True
        return known

    def switch_to(self, section: Section) -> None:
        assembler = self._assembler
        if assembler.listing and (section is not assembler.section or not self._announced):
            assembler.listing.add(self._directive_for(section))
            self._announced = True
        self.previous, assembler.section = assembler.section, section

    @contextmanager
    def aside(self, section: Section | str) -> Iterator[Section]:
        """Emit into another section for a while, with nothing added to the listing."""
        assembler = self._assembler
        saved = assembler.section, assembler.listing
        if section is not assembler.section:
            assembler.section = self.get(section) if isinstance(section, str) else self.add(section)
        assembler.listing = None
        try:
            yield assembler.section
        finally:
            assembler.section, assembler.listing = saved

    def _directive_for(self, section: Section) -> str:
        unique_id = self._unique_ids[section]
        if section.name in (".text", ".data") and unique_id is None and not section.group:
            return f"\t{section.name}"
        letters = "".join(letter for letter, bit in _FLAGS.items() if section.flags & bit)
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


def _read_flags(operands: Operands) -> int:
    start, letters = operands.position, ""
    if operands.sees('"'):
        letters = operands.text_string()
    elif not operands.sees("#"):
        raise operands.error("expected string")
    while operands.accept("#"):
        letters += _SUN_FLAGS.get(operands.identifier(), "?")
        operands.accept(",")
    if not set(letters) <= set(_FLAGS):
        raise error_at(start, "unknown flag")
    return _flag_bits(letters)


def _read_type(operands: Operands) -> int:
    start = operands.position
    if not (operands.accept("@") or operands.accept("%") or operands.sees('"')):
        raise operands.error("expected '@<type>', '%<type>' or \"<type>\"")
    if operands.sees(tuple("0123456789")):
        return operands.bounded(0, 0xFFFFFFFF, "section type")
    word = operands.identifier()
    if word not in _TYPES:
        raise error_at(start, "unknown section type")
    return _TYPES[word]


def _read_attributes(section: Section, operands: Operands) -> bool:
    """Returns whether a type is among them."""
    section.flags |= _read_flags(operands)
    if typed := operands.accept(","):
        section.type = _read_type(operands)
    if section.flags & elf.SHF_MERGE:
        operands.expect(",")
        section.entry_size = operands.bounded(1, 0xFFFFFFFF, "entry size")
    if section.flags & elf.SHF_LINK_ORDER:
        operands.expect(",")
        section.linked_to = None if operands.accept("0") else operands.symbol().section
    if section.flags & elf.SHF_GROUP:
        operands.expect(",")
        section.group = operands.identifier()
        if not _UNIQUE.match(operands.text, operands.position) and operands.accept(","):
            operands.expect("comdat")
            section.comdat = True
    return typed


def _section(assembler: Assembler, operands: Operands) -> None:
    bare = operands.match(_NAME)
    wanted = default_section(bare[0] if bare else operands.identifier())
    described = operands.accept(",")
    typed = described and _read_attributes(wanted, operands)
    unique_id = operands.bounded(0, 0xFFFFFFFE, "unique id") if operands.match(_UNIQUE) else None
    operands.expect_end()
    section = assembler.sections.add(wanted, unique_id)
    assembler.sections.switch_to(section)
    if typed and wanted.type != section.type:
        raise InputError(f"changed section type for {section.name}, expected: {section.type:#x}")
    if described and wanted.flags not in (0, section.flags):
        raise InputError(f"changed section flags for {section.name}, expected: {section.flags:#x}")


def _named_section(name: str, assembler: Assembler, operands: Operands) -> None:
    if not operands.at_end and operands.absolute():
        raise Unsupported("subsections are not supported")
    assembler.sections.switch_to(assembler.sections.get(name))


def _push_section(assembler: Assembler, operands: Operands) -> None:
    assembler.sections.stack.append((assembler.section, assembler.sections.previous))
    _section(assembler, operands)


def _pop_section(assembler: Assembler, operands: Operands) -> None:
    if not assembler.sections.stack:
        raise InputError(".popsection without corresponding .pushsection")
    section, previous = assembler.sections.stack.pop()
    assembler.sections.switch_to(section)
    assembler.sections.previous = previous


def _previous(assembler: Assembler, operands: Operands) -> None:
    if assembler.sections.previous is None:
        raise InputError(".previous without corresponding .section")
    assembler.sections.switch_to(assembler.sections.previous)


def _ident(assembler: Assembler, operands: Operands) -> None:
    text = operands.string()
    with assembler.sections.aside(Section(".comment", flags=_flag_bits("MS"), entry_size=1)) as comment:
        assembler.emit(b"\0" * (not comment.data) + text + b"\0")
    assembler.show("\t.ident\t{}", quote(text))


DIRECTIVES: dict[str, Directive] = {
    ".section": _section,
    **{name: partial(_named_section, name) for name in (".text", ".data", ".bss", ".rodata", ".tdata", ".tbss")},
    ".pushsection": _push_section,
    ".popsection": _pop_section,
    ".previous": _previous,
    ".ident": _ident,
}
