"""The directives from which DWARF's line and frame tables are made."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable
from functools import partial

from wavecheck.backends.errors import InputError
from wavecheck.backends.mc.assembler import Assembler, Directive
from wavecheck.backends.mc.dwarf_frames import FrameDescription, FrameTable, Rule
from wavecheck.backends.mc.dwarf_lines import ROW_FLAGS, LineRow, LineTable, SourceFile
from wavecheck.backends.mc.expressions import error_at
from wavecheck.backends.mc.lexer import quote
from wavecheck.backends.mc.listing import pad_to_column
from wavecheck.backends.mc.parser import Operands, parse_integer

_NUMBER = re.compile(r"[0-9]\w*")
_REGISTER = re.compile(r"[A-Za-z]\w*")
_MAX_FILE_NUMBER = 1 << 20


class DebugInfo:
    def __init__(self) -> None:
        self.lines, self.frames = LineTable(), FrameTable()
        self.is_statement = True
        self.open_frame: FrameDescription | None = None

    def directives(self) -> dict[str, Directive]:
        return {name: partial(directive, self) for name, directive in _DIRECTIVES.items()}

    def add_row(self, assembler: Assembler, row: LineRow) -> None:
        self.lines.rows.setdefault(assembler.section, []).append((len(assembler.section.data), row))

    def finish(self, assembler: Assembler) -> None:
        assembler.before_next_bytes = None
        if self.open_frame:
            raise InputError("unfinished frame: no .cfi_endproc follows", self.open_frame.place)
        self.frames.emit(assembler)
        self.lines.emit(assembler)


def _number(operands: Operands, what: str, highest: int = 0xFFFF_FFFF) -> int:
    token = operands.match(_NUMBER)
    if not token:
        raise operands.error(f"expected {what}")
    number = parse_integer(token[0], token.start())
    if number > highest:
        raise error_at(token.start(), f"{what} is past the limit of {highest}")
    return number


def _file(debug: DebugInfo, assembler: Assembler, operands: Operands) -> None:
    if operands.sees('"'):
        name = operands.string()
        if assembler.target.lists_files:
            assembler.files.append(name.decode("utf-8", "surrogateescape"))
            assembler.show("\t.file\t{}", quote(name))
        return
    start, number = operands.position, _number(operands, "a file number", _MAX_FILE_NUMBER)
    names = [operands.string(), *([operands.string()] if operands.sees('"') else [])]
    checksum = _number(operands, "a checksum", (1 << 128) - 1) if operands.accept("md5") else None
    source = operands.string() if operands.accept("source") else None
    if len(names) == 1 and number and all(parts := posixpath.split(names[0])):
        names = list(parts)
    file = SourceFile(names[0] if len(names) > 1 else b"", names[-1], checksum, source)
    if debug.lines.files.setdefault(number, file) != file:
        raise error_at(start, "file number already allocated")
    extras = ("" if checksum is None else f" md5 {checksum:#034x}") + (
        "" if source is None else f" source {quote(source)}"
    )
    assembler.show("\t.file\t{} {}{}", number, " ".join(map(quote, names)), extras)


def _location(debug: DebugInfo, assembler: Assembler, operands: Operands) -> None:
    start = operands.position
    file = _number(operands, "a file number")
    if file not in debug.lines.files:
        raise error_at(start, "unassigned file number in '.loc' directive")
    line, column = (
        _number(operands, "a number") if operands.text[operands.position :][:1].isdigit() else 0 for _ in "lc"
    )
    flags, values = set(), {"is_stmt": int(debug.is_statement), "isa": 0, "discriminator": 0}
    while not operands.at_end:
        start, word = operands.position, operands.identifier()
        if word in values:
            values[word] = operands.bounded(0, 1 if word == "is_stmt" else 0xFFFF_FFFF, word)
        elif word in ROW_FLAGS:
            flags.add(word)
        else:
            raise error_at(start, "unknown sub-directive in '.loc' directive")
    is_statement, isa, discriminator = values.values()
    shown = [word for word in ROW_FLAGS if word in flags] + [f"is_stmt {is_statement}"] * (
        is_statement != debug.is_statement
    )
    shown += [f"{word} {values[word]}" for word in ("isa", "discriminator") if values[word]]
    if assembler.listing:
        text = "\t" + pad_to_column(".loc\t" + " ".join([f"{file} {line} {column}", *shown]))
        assembler.listing.add(f"{text}{assembler.syntax.comment} :{line}:{column}")
    assembler.begin_bytes()  # an earlier .loc with no code still gets its row
    debug.is_statement = bool(is_statement)
    row = LineRow(file, line, column, debug.is_statement, isa, discriminator, frozenset(flags))
    assembler.before_next_bytes = partial(debug.add_row, assembler, row)


def _frame_sections(debug: DebugInfo, assembler: Assembler, operands: Operands) -> None:
    names = {operands.identifier() for _ in operands.each()}
    debug.frames.sections = [name for name in (".eh_frame", ".debug_frame") if name in names]
    assembler.show("\t.cfi_sections {}", ", ".join(debug.frames.sections))


def _start_frame(debug: DebugInfo, assembler: Assembler, operands: Operands) -> None:
    if debug.open_frame:
        raise InputError("starting new .cfi frame before finishing the previous one")
    simple = operands.accept("simple")
    debug.open_frame = FrameDescription(assembler.section, len(assembler.section.data), simple, assembler.place)
    assembler.show("\t.cfi_startproc{}", " simple" * simple)


def _open_frame(debug: DebugInfo, assembler: Assembler) -> FrameDescription:
    frame = debug.open_frame
    if frame is None or frame.section is not assembler.section:
        raise InputError("this directive must appear between .cfi_startproc and .cfi_endproc directives")
    return frame


def _end_frame(debug: DebugInfo, assembler: Assembler, operands: Operands) -> None:
    frame = _open_frame(debug, assembler)
    frame.end, debug.open_frame = len(frame.section.data), None
    debug.frames.frames.append(frame)
    assembler.show("\t.cfi_endproc")


def _register(assembler: Assembler, operands: Operands) -> int:
    name = operands.match(_REGISTER)
    if not name:
        return operands.bounded(0, 0xFFFF_FFFF, "register number")
    if name[0] not in assembler.target.dwarf.registers:
        raise error_at(name.start(), "invalid register name")
    return assembler.target.dwarf.registers[name[0]]


def _offset(assembler: Assembler, operands: Operands) -> int:
    return operands.absolute()


def _count(assembler: Assembler, operands: Operands) -> int:
    return operands.bounded(0, 0xFFFF_FFFF, "number")


_LANE = (_register, _count, _count)  # a register, a lane of it, and its bits
Reader = Callable[[Assembler, Operands], int]


def _rule(
    name: str, readers: tuple[Reader, ...] | None, debug: DebugInfo, assembler: Assembler, operands: Operands
) -> None:
    """A directive that changes how the caller's frame is found. With no readers it takes a list of bytes."""
    frame, start = _open_frame(debug, assembler), operands.position
    if readers is None:
        arguments = [operands.absolute() & 0xFF for _ in operands.each()]
    else:
        arguments = []
        for index, read in enumerate(readers):
            if index:
                operands.expect(",")
            arguments.append(read(assembler, operands))
        while name == "llvm_vector_registers" and operands.sees(","):
            for read in _LANE:
                operands.expect(",")
                arguments.append(read(assembler, operands))
    frame.rules.append(Rule(len(frame.section.data), name, tuple(arguments)))
    assembler.show("\t{}", f".cfi_{name} {operands.text[start:]}".rstrip())


_RULES: dict[str, tuple[Reader, ...] | None] = {
    **dict.fromkeys(("remember_state", "restore_state"), ()),
    **dict.fromkeys(("def_cfa_register", "restore", "undefined", "same_value"), (_register,)),
    **dict.fromkeys(("def_cfa_offset", "adjust_cfa_offset"), (_offset,)),
    **dict.fromkeys(("def_cfa", "offset", "rel_offset"), (_register, _offset)),
    "register": (_register, _register),
    "escape": None,
    "llvm_def_aspace_cfa": (_register, _offset, _count),
    "llvm_register_pair": (_register, _register, _count, _register, _count),
    "llvm_vector_registers": (_register, *_LANE),
    "llvm_vector_offset": (_register, _count, _register, _count, _offset),
    "llvm_vector_register_mask": (_register, _register, _count, _register, _count),
}
_DIRECTIVES: dict[str, Callable[[DebugInfo, Assembler, Operands], None]] = {
    ".file": _file,
    ".loc": _location,
    ".cfi_sections": _frame_sections,
    ".cfi_startproc": _start_frame,
    ".cfi_endproc": _end_frame,
    **{f".cfi_{name}": partial(_rule, name, readers) for name, readers in _RULES.items()},
}
