"""Writes `.debug_line`, in DWARF 4 or 5, with the choices that llvm-mc makes."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wavecheck.backends.errors import InputError
from wavecheck.backends.mc.assembler import Assembler
from wavecheck.backends.mc.leb128 import encode_leb128
from wavecheck.backends.mc.objects import SHF_MERGE, SHF_STRINGS, Section

_COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _SET_COLUMN, _NEGATE_STATEMENT = (bytes([code]) for code in range(1, 7))
_CONST_ADD_PC, _SET_ISA, _END_SEQUENCE = b"\x08", b"\x0c", b"\0\1\1"
_SET_ADDRESS, _SET_DISCRIMINATOR = 2, 4  # extended opcodes
ROW_FLAGS = {"basic_block": b"\x07", "prologue_end": b"\x0a", "epilogue_begin": b"\x0b"}

_LINE_BASE, _LINE_RANGE, _OPCODE_BASE = -5, 14, 13
_OPERAND_COUNTS = (0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1)
_CONST_ADVANCE = (255 - _OPCODE_BASE) // _LINE_RANGE
# The columns of DWARF 5's tables, each a content type and a form.
_PATH, _FOLDER_INDEX, _CHECKSUM, _SOURCE = b"\x01\x1f", b"\x02\x0f", b"\x05\x1e", b"\x81\x40\x1f"


class SourceFile(NamedTuple):
    folder: bytes
    name: bytes
    checksum: int | None = None
    source: bytes | None = None


class LineRow(NamedTuple):
    file: int = 1
    line: int = 1
    column: int = 0
    is_statement: bool = True
    isa: int = 0
    discriminator: int = 0
    flags: frozenset[str] = frozenset()


class LineTable:
    def __init__(self) -> None:
        self.files: dict[int, SourceFile] = {}
        self.rows: dict[Section, list[tuple[int, LineRow]]] = {}  # with their offsets
        self._strings: dict[bytes, int] = {}  # their offsets in `.debug_line_str`

    @property
    def version(self) -> int:
        return 5 if 0 in self.files else 4

    def emit(self, assembler: Assembler) -> None:
        if not self.files:
            return
        unit, pointer_size = assembler.target.dwarf.instruction_size, assembler.object.bits // 8
        with assembler.aside(".debug_line"), assembler.length_prefix():
            assembler.emit(bytes([5, 0, pointer_size, 0] if self.version == 5 else [4, 0]))
            with assembler.length_prefix():
                assembler.emit(bytes([unit, 1, 1, _LINE_BASE % 256, _LINE_RANGE, _OPCODE_BASE, *_OPERAND_COUNTS]))
                (self._emit_files_5 if self.version == 5 else self._emit_files_4)(assembler, *self._numbered_files())
            for section, rows in self.rows.items():
                (start, first), *_ = rows
                assembler.emit(b"".join(_changes(LineRow(), first)) + bytes([0, 1 + pointer_size, _SET_ADDRESS]))
                assembler.emit_value(assembler.address_in(section, start), pointer_size)
                assembler.emit(b"".join(_program(rows, len(section.data), unit)))

    def _numbered_files(self) -> tuple[list[bytes], list[tuple[int, SourceFile]]]:
        """The folders from 0, and each file from 0 with its folder's number."""
        root = self.files.get(0, SourceFile(b"", b""))
        folders, files = {root.folder: 0}, [(0, root)]
        for number in range(1, max(self.files) + 1):
            if number not in self.files:
                raise InputError(f"unassigned file number: {number} for .file directives")
            folder, name, *_ = file = self.files[number]
            if folder in (b"", root.folder):
                folder, name = posixpath.split(name) if not name.endswith(b"/") else (b"", name)
            index = folders.setdefault(folder, len(folders)) if folder else 0
            files.append((index, file._replace(name=name)))
        return list(folders), files

    def _emit_files_4(self, assembler: Assembler, folders: list[bytes], files: list[tuple[int, SourceFile]]) -> None:
        assembler.emit(b"".join(folder + b"\0" for folder in folders[1:]) + b"\0")
        assembler.emit(
            b"".join(file.name + b"\0" + encode_leb128(index) + b"\0\0" for index, file in files[1:]) + b"\0"
        )

    def _emit_files_5(self, assembler: Assembler, folders: list[bytes], files: list[tuple[int, SourceFile]]) -> None:
        assembler.emit(b"\1" + _PATH + encode_leb128(len(folders)))
        for folder in folders:
            self._emit_string(assembler, folder)
        has_checksums = all(file.checksum is not None for _, file in files)
        has_sources = any(file.source is not None for _, file in files)
        columns = [_PATH, _FOLDER_INDEX, *[_CHECKSUM] * has_checksums, *[_SOURCE] * has_sources]
        assembler.emit(bytes([len(columns)]) + b"".join(columns) + encode_leb128(len(files)))
        for index, file in files:
            self._emit_string(assembler, file.name)
            assembler.emit(encode_leb128(index) + (file.checksum or 0).to_bytes(16, "big") * has_checksums)
            if has_sources:
                self._emit_string(assembler, file.source or b"")

    def _emit_string(self, assembler: Assembler, text: bytes) -> None:
        strings = assembler.sections.add(Section(".debug_line_str", flags=SHF_MERGE | SHF_STRINGS, entry_size=1))
        if text not in self._strings:
            self._strings[text] = len(strings.data)
            strings.data += text + b"\0"
        assembler.emit_value(assembler.address_in(strings, self._strings[text]), 4)


def _program(rows: Sequence[tuple[int, LineRow]], end: int, unit: int) -> Iterator[bytes]:
    """What follows the first row's address."""
    address, previous = rows[0]
    yield _advance(previous.line - 1, 0)
    for offset, row in rows[1:]:
        yield from _changes(previous, row)
        yield _advance(row.line - previous.line, (offset - address) // unit)
        address, previous = offset, row
    if distance := (end - address) // unit:
        yield _CONST_ADD_PC if distance == _CONST_ADVANCE else _ADVANCE_PC + encode_leb128(distance)
    yield _END_SEQUENCE


def _changes(previous: LineRow, row: LineRow) -> Iterator[bytes]:
    if row.file != previous.file:
        yield _SET_FILE + encode_leb128(row.file)
    if row.column != previous.column:
        yield _SET_COLUMN + encode_leb128(row.column)
    if row.discriminator:
        number = encode_leb128(row.discriminator)
        yield bytes([0, len(number) + 1, _SET_DISCRIMINATOR]) + number
    if row.isa != previous.isa:
        yield _SET_ISA + encode_leb128(row.isa)
    if row.is_statement != previous.is_statement:
        yield _NEGATE_STATEMENT
    yield from (opcode for flag, opcode in ROW_FLAGS.items() if flag in row.flags)


def _advance(lines: int, instructions: int) -> bytes:
    """Move on and add a row, with one special opcode where that reaches."""
    far = not 0 <= lines - _LINE_BASE < _LINE_RANGE
    prefix, lines = (_ADVANCE_LINE + encode_leb128(lines, signed=True), 0) if far else (b"", lines)
    if lines == instructions == 0:
        return prefix + _COPY
    special = lines - _LINE_BASE + _OPCODE_BASE
    for lead, remaining in ((b"", instructions), (_CONST_ADD_PC, instructions - _CONST_ADVANCE)):
        if special + remaining * _LINE_RANGE <= 255:
            return prefix + lead + bytes([special + remaining * _LINE_RANGE])
    return prefix + _ADVANCE_PC + encode_leb128(instructions) + (_COPY if far else bytes([special]))
