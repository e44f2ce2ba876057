"""Writes `.eh_frame` and `.debug_frame`, with the choices that llvm-mc makes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from wavecheck.backends.errors import Place
from wavecheck.backends.mc.assembler import Assembler, DwarfConventions
from wavecheck.backends.mc.dwarf_locations import LOCATIONS, saved_in
from wavecheck.backends.mc.expressions import Binary
from wavecheck.backends.mc.leb128 import encode_leb128
from wavecheck.backends.mc.objects import SHF_ALLOC, Section

_ADVANCE, _OFFSET, _RESTORE = 0x40, 0x80, 0xC0  # each holds a number under 64
_OFFSET_EXTENDED, _OFFSET_SIGNED = 0x05, 0x11
_OPCODES = {
    "restore": 0x06,
    "undefined": 0x07,
    "same_value": 0x08,
    "register": 0x09,
    "remember_state": 0x0A,
    "restore_state": 0x0B,
    "def_cfa": 0x0C,
    "def_cfa_register": 0x0D,
    "def_cfa_offset": 0x0E,
    "llvm_def_aspace_cfa": 0x30,
}
_PC_RELATIVE_SIGNED_4 = 0x1B


class Rule(NamedTuple):
    offset: int
    name: str  # of its directive, after `.cfi_`
    arguments: tuple[int, ...]


@dataclass(slots=True)
class FrameDescription:
    section: Section
    start: int
    simple: bool  # it does not begin with the target's own rules
    place: Place
    end: int = 0
    rules: list[Rule] = field(default_factory=list)


class FrameTable:
    def __init__(self) -> None:
        self.sections = [".eh_frame"]
        self.frames: list[FrameDescription] = []

    def emit(self, assembler: Assembler) -> None:
        for name in self.sections if self.frames else ():
            for_exceptions = name == ".eh_frame"
            with assembler.aside(Section(name, flags=SHF_ALLOC * for_exceptions)) as table:
                common_entries: dict[bool, int] = {}
                for frame in self.frames:
                    if frame.simple not in common_entries:
                        common_entries[frame.simple] = len(table.data)
                        _emit_common_entry(assembler, for_exceptions, frame.simple)
                    _emit_frame(
                        assembler, for_exceptions, frame, common_entries[frame.simple], frame is self.frames[-1]
                    )


def _pad(assembler: Assembler, to_pointer: bool) -> None:
    section, alignment = assembler.section, assembler.object.bits // 8 if to_pointer else 4
    section.alignment = max(section.alignment, alignment)
    assembler.emit(bytes(-len(section.data) % alignment))


def _emit_common_entry(assembler: Assembler, for_exceptions: bool, simple: bool) -> None:
    dwarf = assembler.target.dwarf
    with assembler.length_prefix():
        assembler.emit(
            b"\0\0\0\0\1zR\0" if for_exceptions else b"\xff\xff\xff\xff\4\0%c\0" % (assembler.object.bits // 8)
        )
        assembler.emit(encode_leb128(dwarf.instruction_size) + encode_leb128(dwarf.data_alignment, signed=True))
        assembler.emit(encode_leb128(dwarf.return_address) + bytes([1, _PC_RELATIVE_SIGNED_4]) * for_exceptions)
        if dwarf.stack_pointer is not None and not simple:
            assembler.emit(_encode("def_cfa", dwarf.stack_pointer, 0))
        _pad(assembler, to_pointer=not for_exceptions)


def _emit_frame(
    assembler: Assembler, for_exceptions: bool, frame: FrameDescription, common_entry: int, last: bool
) -> None:
    table, start = assembler.section, assembler.address_in(frame.section, frame.start)
    size = 4 if for_exceptions else assembler.object.bits // 8
    with assembler.length_prefix():
        if for_exceptions:
            assembler.emit_value(len(table.data) - common_entry, 4)
            start = Binary("-", start, assembler.address_in(table, len(table.data)))
        else:
            assembler.emit_value(assembler.address_in(table, common_entry), 4)
        assembler.emit_value(start, size)
        assembler.emit_value(frame.end - frame.start, size)
        assembler.emit(b"\0" * for_exceptions + b"".join(_instructions(frame, assembler.target.dwarf)))
        _pad(assembler, to_pointer=last or not for_exceptions)


def _instructions(frame: FrameDescription, dwarf: DwarfConventions) -> Iterator[bytes]:
    address, frame_size = frame.start, 0
    for offset, name, arguments in frame.rules:
        yield _advance((offset - address) // dwarf.instruction_size)
        address = offset
        if name in ("def_cfa", "def_cfa_offset"):
            frame_size = arguments[-1]
        elif name == "llvm_def_aspace_cfa":
            frame_size = arguments[1]
        match name, arguments:
            case "escape", _:
                yield bytes(arguments)
            case "adjust_cfa_offset", (change,):
                frame_size += change
                yield _encode("def_cfa_offset", frame_size)
            case (("offset" | "rel_offset"), (register, distance)):
                yield _saved_at(register, (distance - frame_size * (name == "rel_offset")) // dwarf.data_alignment)
            case "restore", (register,) if register < 64:
                yield bytes([_RESTORE | register])
            case _ if name in LOCATIONS:
                yield saved_in(name, arguments)
            case _:
                yield _encode(name, *arguments)


def _encode(name: str, *arguments: int) -> bytes:
    return bytes([_OPCODES[name]]) + b"".join(map(encode_leb128, arguments))


def _advance(instructions: int) -> bytes:
    if instructions < 64:
        return bytes([_ADVANCE | instructions]) * bool(instructions)
    opcode, size = (2, 1) if instructions < 1 << 8 else (3, 2) if instructions < 1 << 16 else (4, 4)
    return bytes([opcode]) + instructions.to_bytes(size, "little")


def _saved_at(register: int, slot: int) -> bytes:
    if slot >= 0 and register < 64:
        return bytes([_OFFSET | register]) + encode_leb128(slot)
    return (
        bytes([_OFFSET_SIGNED if slot < 0 else _OFFSET_EXTENDED])
        + encode_leb128(register)
        + encode_leb128(slot, slot < 0)
    )
