"""Directives that define symbols or set their attributes."""

from __future__ import annotations

from functools import partial

from wavecheck.backends.errors import InputError
from wavecheck.backends.mc.assembler import Assembler, Directive
from wavecheck.backends.mc.directives.data import align, move_to_offset, read_alignment
from wavecheck.backends.mc.expressions import Name, error_at
from wavecheck.backends.mc.objects import (
    SHN_COMMON,
    STV_HIDDEN,
    STV_INTERNAL,
    STV_PROTECTED,
    Binding,
    SymbolType,
)
from wavecheck.backends.mc.parser import Operands

_TYPES = {
    "function": SymbolType.FUNC,
    "object": SymbolType.OBJECT,
    "tls_object": SymbolType.TLS,
    "common": SymbolType.OBJECT,
    "notype": SymbolType.NOTYPE,
    "gnu_indirect_function": SymbolType.OS_SPECIFIC,
    "gnu_unique_object": SymbolType.OBJECT,
}
_ELF_TYPE_NAMES = {"STT_FUNC": "function", "STT_OBJECT": "object", "STT_TLS": "tls_object", "STT_NOTYPE": "notype"}


def assign(assembler: Assembler, text: str, operands: Operands) -> None:
    """The rest of `text = …` or of `.set text, …`."""
    if text == ".":
        move_to_offset(assembler, operands.expression(), 0)
        return
    name = assembler.symbols[text]
    value = operands.expression()
    operands.expect_end()
    assembler.symbols.assign(name, value)
    assembler.symbols[text].place = assembler.place
    assembler.show(".set {}, {}", name, value)


def _set(assembler: Assembler, operands: Operands, once: bool = False) -> None:
    text = operands.identifier()
    if once and assembler.symbols[text].defined:
        raise InputError(f"redefinition of '{text}'")
    operands.expect(",")
    assign(assembler, text, operands)
    assembler.show("\t.no_dead_strip\t{}", assembler.symbols.unlisted(text))


def _bind(binding: Binding, spelling: str, assembler: Assembler, operands: Operands) -> None:
    for _ in operands.each():
        start, name = operands.position, operands.symbol()
        if name.binding not in (None, binding):
            if binding != Binding.WEAK:
                raise error_at(start, f"{name.text} changed binding to STB_{binding.name}")
            assembler.warn(f"{name.text} changed binding to STB_WEAK", start)
        name.binding = binding
        assembler.show("\t{}\t{}", spelling, name)


def _set_visibility(visibility: int, spelling: str, assembler: Assembler, operands: Operands) -> None:
    for _ in operands.each():
        name = operands.symbol()
        name.other = visibility
        assembler.show("\t{}\t{}", spelling, name)


def _type(assembler: Assembler, operands: Operands) -> None:
    name = operands.symbol()
    operands.accept(",")
    start = operands.position
    any(operands.accept(sign) for sign in "@%#")
    word = operands.identifier()
    word = _ELF_TYPE_NAMES.get(word, word)
    if word not in _TYPES:
        raise error_at(start, "unsupported attribute")
    name.type = max(name.type, _TYPES[word])  # the more specific type wins
    if word == "gnu_unique_object":
        name.binding = Binding.UNIQUE
    assembler.show("\t.type\t{},@{}", name, word)


def _size(assembler: Assembler, operands: Operands) -> None:
    name = operands.symbol()
    operands.expect(",")
    name.size = operands.expression()
    name.place = assembler.place
    assembler.show("\t.size\t{}, {}", name, name.size)


def declare_common(name: Name, size: int, alignment: int, special_index: int) -> None:
    """A symbol to which the linker gives room."""
    if name.defined and (name.special_index, name.size, name.offset) != (special_index, size, alignment):
        raise InputError(f"invalid redefinition of symbol '{name.text}'")
    name.special_index, name.size, name.offset, name.type = special_index, size, alignment, SymbolType.OBJECT
    if name.binding is None:
        name.binding = Binding.GLOBAL


def _common(spelling: str, assembler: Assembler, operands: Operands) -> None:
    name = operands.symbol()
    operands.expect(",")
    size = operands.bounded(0, (1 << 63) - 1, "size")
    in_bytes = assembler.syntax.common_takes_bytes or spelling != ".comm"
    alignment = read_alignment(operands, in_bytes) if operands.accept(",") else 1
    shown = f",{alignment if in_bytes else alignment.bit_length() - 1}" * (spelling == ".comm" or alignment > 1)
    assembler.show("\t{}\t{},{}{}", spelling, name, size, shown)
    if spelling == ".comm" and name.binding != Binding.LOCAL:
        declare_common(name, size, alignment, SHN_COMMON)
        return
    name.binding, name.type, name.size = Binding.LOCAL, SymbolType.OBJECT, size
    with assembler.aside(".bss"):
        align(assembler, alignment, b"\0")
        assembler.define(name)
        assembler.fill(b"\0", size)


def _address_significance(assembler: Assembler, operands: Operands) -> None:
    assembler.address_significant = assembler.address_significant or []
    assembler.show("\t.addrsig")


def _address_significant_symbol(assembler: Assembler, operands: Operands) -> None:
    name = assembler.symbols.unlisted(operands.identifier())
    if assembler.address_significant is not None:
        assembler.address_significant.append(name)
    assembler.show("\t.addrsig_sym {}", name)


def _ignore(assembler: Assembler, operands: Operands) -> None:
    operands.rest()


DIRECTIVES: dict[str, Directive] = {
    ".set": _set,
    ".equ": _set,
    ".equiv": partial(_set, once=True),
    ".globl": partial(_bind, Binding.GLOBAL, ".globl"),
    ".global": partial(_bind, Binding.GLOBAL, ".globl"),
    ".weak": partial(_bind, Binding.WEAK, ".weak"),
    ".local": partial(_bind, Binding.LOCAL, ".local"),
    ".hidden": partial(_set_visibility, STV_HIDDEN, ".hidden"),
    ".protected": partial(_set_visibility, STV_PROTECTED, ".protected"),
    ".internal": partial(_set_visibility, STV_INTERNAL, ".internal"),
    ".type": _type,
    ".size": _size,
    ".comm": partial(_common, ".comm"),
    ".common": partial(_common, ".comm"),
    ".lcomm": partial(_common, ".lcomm"),
    ".addrsig": _address_significance,
    ".addrsig_sym": _address_significant_symbol,
    ".extern": _ignore,  # every undefined symbol is external
    ".no_dead_strip": _ignore,  # llvm-mc prints it after each `.set`, and it means nothing in ELF
}
