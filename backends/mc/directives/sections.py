"""The directives that create sections and switch between them."""

from __future__ import annotations

import re
from functools import partial

from wavecheck.backends.errors import InputError, Unsupported
from wavecheck.backends.mc import objects as elf
from wavecheck.backends.mc.assembler import Assembler, Directive
from wavecheck.backends.mc.expressions import error_at
from wavecheck.backends.mc.lexer import quote
from wavecheck.backends.mc.objects import Section
from wavecheck.backends.mc.parser import Operands
from wavecheck.backends.mc.sections import FLAG_LETTERS, SECTION_TYPES, default_section, flag_bits

_SUN_FLAGS = {"alloc": "a", "execinstr": "x", "write": "w", "tls": "T", "exclude": "e"}
_NAME = re.compile(r'[^\s,"]+')
_UNIQUE = re.compile(r",\s*unique\s*,")


def _read_flags(operands: Operands) -> int:
    start, letters = operands.position, ""
    if operands.sees('"'):
        letters = operands.text_string()
    elif not operands.sees("#"):
        raise operands.error("expected string")
    while operands.accept("#"):
        letters += _SUN_FLAGS.get(operands.identifier(), "?")
        operands.accept(",")
    if not set(letters) <= set(FLAG_LETTERS):
        raise error_at(start, "unknown flag")
    return flag_bits(letters)


def _read_type(operands: Operands) -> int:
    start = operands.position
    if not (operands.accept("@") or operands.accept("%") or operands.sees('"')):
        raise operands.error("expected '@<type>', '%<type>' or \"<type>\"")
    if operands.sees(tuple("0123456789")):
        return operands.bounded(0, 0xFFFFFFFF, "section type")
    word = operands.identifier()
    if word not in SECTION_TYPES:
        raise error_at(start, "unknown section type")
    return SECTION_TYPES[word]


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
    assembler.switch_to(section)
    if typed and wanted.type != section.type:
        raise InputError(f"changed section type for {section.name}, expected: {section.type:#x}")
    if described and wanted.flags not in (0, section.flags):
        raise InputError(f"changed section flags for {section.name}, expected: {section.flags:#x}")


def _named_section(name: str, assembler: Assembler, operands: Operands) -> None:
    if not operands.at_end and operands.absolute():
        raise Unsupported("subsections are not supported")
    assembler.switch_to(assembler.sections.get(name))


def _push_section(assembler: Assembler, operands: Operands) -> None:
    assembler.sections.stack.append((assembler.section, assembler.sections.previous))
    _section(assembler, operands)


def _pop_section(assembler: Assembler, operands: Operands) -> None:
    if not assembler.sections.stack:
        raise InputError(".popsection without corresponding .pushsection")
    section, previous = assembler.sections.stack.pop()
    assembler.switch_to(section)
    assembler.sections.previous = previous


def _previous(assembler: Assembler, operands: Operands) -> None:
    if assembler.sections.previous is None:
        raise InputError(".previous without corresponding .section")
    assembler.switch_to(assembler.sections.previous)


def _ident(assembler: Assembler, operands: Operands) -> None:
    text = operands.string()
    with assembler.aside(Section(".comment", flags=flag_bits("MS"), entry_size=1)) as comment:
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
