"""Directives that emit data, fill space or align."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Callable
from functools import partial

from wavecheck.backends.errors import InputError
from wavecheck.backends.files import read_bytes
from wavecheck.backends.integers import signed
from wavecheck.backends.mc.assembler import Assembler, Directive
from wavecheck.backends.mc.directives.macros import find_file
from wavecheck.backends.mc.expressions import Expression, absolute_value, error_at, evaluate
from wavecheck.backends.mc.leb128 import encode_leb128
from wavecheck.backends.mc.lexer import quote
from wavecheck.backends.mc.limits import MAX_ALIGNMENT
from wavecheck.backends.mc.parser import Operands, parse_integer

_REAL = re.compile(
    r"[-+]?(?:(?P<hex>0x[0-9a-f]*\.?[0-9a-f]*p[-+]?[0-9]{1,5})|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?"
    r"|inf(?:inity)?|nan)",
    re.IGNORECASE,
)
_WIDE_INTEGER = re.compile(r"[0-9]\w*")


def _emit_number(assembler: Assembler, value: Expression, size: int) -> None:
    assembler.emit_value(value, size)
    assembler.show("\t{}\t{}", assembler.syntax.data_directives[size.bit_length() - 1], value)


def integers(size: int, assembler: Assembler, operands: Operands) -> None:
    for _ in operands.each():
        start, value = operands.position, operands.expression()
        if isinstance(value, int) and not -(1 << 8 * size - 1) <= value < 1 << 8 * size:
            raise error_at(start, "out of range literal value")
        _emit_number(assembler, value, size)


def _octa(assembler: Assembler, operands: Operands) -> None:
    for _ in operands.each():
        token = operands.match(_WIDE_INTEGER)
        if not token:
            raise operands.error("unknown token in expression")
        number = parse_integer(token[0], token.start())
        if number >> 128:
            raise error_at(token.start(), "out of range literal value")
        _emit_number(assembler, signed(number, 64), 8)
        _emit_number(assembler, signed(number >> 64, 64), 8)


def _reals(layout: str, assembler: Assembler, operands: Operands) -> None:
    size = struct.calcsize(layout)
    for _ in operands.each():
        start, token = operands.position, operands.match(_REAL)
        try:
            number = float.fromhex(token[0]) if token and token["hex"] else float(token[0] if token else "")
            bits = int.from_bytes(struct.pack(layout, number), "little")
        except ValueError:
            raise error_at(start, "invalid floating point literal") from None
        except OverflowError:
            bits = int.from_bytes(struct.pack(layout, -math.inf if operands.text[start] == "-" else math.inf), "little")
        else:
            bits |= math.isnan(number) * ((1 << 8 * size - 1) - 1)  # LLVM's NaN has a payload of all ones
        _emit_number(assembler, signed(bits, 64), size)


def _emit_bytes(assembler: Assembler, data: bytes) -> None:
    assembler.emit(data)
    if not assembler.listing or not data:
        return
    if len(data) == 1:
        assembler.show("\t.byte\t{}", data[0])
    elif data[-1]:
        assembler.show("\t.ascii\t{}", quote(data))
    else:
        assembler.show("\t.asciz\t{}", quote(data[:-1]))


def _strings(terminator: bytes, assembler: Assembler, operands: Operands) -> None:
    for _ in operands.each():
        _emit_bytes(assembler, operands.string())
        while not terminator and operands.sees('"'):
            _emit_bytes(assembler, operands.string())
        _emit_bytes(assembler, terminator)


def _include_bytes(assembler: Assembler, operands: Operands) -> None:
    data = read_bytes(find_file(assembler, operands))
    if operands.accept(",") and not operands.sees(","):
        data = data[operands.bounded(0, len(data), "skip") :]
    if operands.accept(","):
        data = data[: max(operands.absolute(), 0)]
    assembler.reserve(len(data))
    _emit_bytes(assembler, data)


def _eventual(assembler: Assembler, find: Callable[[], int | None]) -> int:
    """A number that decides a size, and that may depend on labels further down."""

    def measure(_: int) -> int:
        found = find()
        if found is None:
            raise InputError("expected assembly-time absolute expression")
        return found

    number = find()
    return assembler.estimate(0, measure) if number is None else number


def _leb128(signed: bool, assembler: Assembler, operands: Operands) -> None:
    for _ in operands.each():
        value = operands.folded()
        data = encode_leb128(_eventual(assembler, partial(absolute_value, value)), signed)
        if isinstance(value, int):
            _emit_bytes(assembler, data)
        else:
            assembler.emit(data)
            assembler.show("\t.{}leb128 {}", "us"[signed], value)


def _repeat_pattern(assembler: Assembler, count: Expression, pattern: bytes) -> None:
    number = _eventual(assembler, partial(absolute_value, count))
    if number < 0:
        assembler.warn("a negative count has no effect")
    assembler.fill(pattern, max(number, 0))


def _space(assembler: Assembler, operands: Operands) -> None:
    count = operands.folded()
    byte = operands.absolute() & 0xFF if operands.accept(",") else 0
    _repeat_pattern(assembler, count, bytes([byte]))
    if count != 0:
        assembler.show("\t.zero\t{}{}", count, f",{byte}" * bool(byte))


def _fill(assembler: Assembler, operands: Operands) -> None:
    count = operands.folded()
    size = operands.bounded(0, 8, "size") if operands.accept(",") else 1
    wanted = operands.absolute() if operands.accept(",") else 0
    if (value := wanted & 0xFFFF_FFFF) != wanted and size > 4:
        assembler.warn("'.fill' directive pattern has been truncated to 32-bits", assembler.expression_start)
    _repeat_pattern(assembler, count, value.to_bytes(8, "little")[:size])
    assembler.show("\t.fill\t{}, {}, {:#x}", count, size, value)


def move_to_offset(assembler: Assembler, target: Expression, byte: int) -> None:
    section, start = assembler.section, len(assembler.section.data)

    def distance() -> int | None:
        value = evaluate(target)
        if value is None or value.minus or value.specifier or (value.plus and value.plus.section is not section):
            return None
        offset = value.constant + (value.plus.offset if value.plus else 0)
        if offset < start:
            raise InputError(f"invalid .org offset '{offset}' (at offset '{start}')")
        return offset - start

    assembler.fill(bytes([byte]), _eventual(assembler, distance))
    assembler.show(".org {}, {}", target, byte)


def _origin(assembler: Assembler, operands: Operands) -> None:
    target = operands.folded()
    move_to_offset(assembler, target, operands.absolute() & 0xFF if operands.accept(",") else 0)


def read_alignment(operands: Operands, in_bytes: bool = True, lowest: int = 0) -> int:
    """The bytes of an alignment, which is written either as those or as a power of two."""
    if not in_bytes:
        return 1 << operands.bounded(0, MAX_ALIGNMENT.bit_length() - 1, "alignment")
    start, alignment = operands.position, operands.bounded(lowest, MAX_ALIGNMENT, "alignment") or 1
    if alignment.bit_count() != 1:
        raise error_at(start, "alignment must be a power of 2")
    return alignment


def align(assembler: Assembler, alignment: int, pattern: bytes, most: int = 0) -> None:
    section = assembler.section
    if alignment > section.alignment:
        assembler.reserve(alignment - section.alignment)  # the file is padded before the section
        section.alignment = alignment
    gap = -len(section.data) % alignment
    if gap and not 0 < most < gap:
        assembler.fill(b"\0", gap % len(pattern))
        assembler.fill(pattern, gap // len(pattern))


def _align(in_bytes: bool, size: int, assembler: Assembler, operands: Operands) -> None:
    alignment = read_alignment(operands, in_bytes)
    value = operands.absolute() % (1 << 8 * size) if operands.accept(",") and not operands.sees(",") else None
    most = operands.absolute() if operands.accept(",") else 0
    if value is None and not assembler.section.executable:
        value = 0
    align(assembler, alignment, assembler.target.nop if value is None else value.to_bytes(size, "little"), most)
    if assembler.listing:
        name = {1: "\t.p2align\t", 2: ".p2alignw ", 4: ".p2alignl "}[size]
        fields = (str(alignment.bit_length() - 1), "" if value is None else hex(value), str(most or ""))
        assembler.show("{}{}", name, ", ".join(fields).rstrip(", "))


def _align_as_target(assembler: Assembler, operands: Operands) -> None:
    _align(assembler.syntax.align_takes_bytes, 1, assembler, operands)


DIRECTIVES: dict[str, Directive] = {
    ".byte": partial(integers, 1),
    **dict.fromkeys((".short", ".2byte", ".value"), partial(integers, 2)),
    **dict.fromkeys((".long", ".int", ".4byte"), partial(integers, 4)),
    **dict.fromkeys((".quad", ".8byte"), partial(integers, 8)),
    ".octa": _octa,
    **dict.fromkeys((".float", ".single"), partial(_reals, "<f")),
    ".double": partial(_reals, "<d"),
    ".ascii": partial(_strings, b""),
    **dict.fromkeys((".asciz", ".string"), partial(_strings, b"\0")),
    ".incbin": _include_bytes,
    ".uleb128": partial(_leb128, False),
    ".sleb128": partial(_leb128, True),
    **dict.fromkeys((".zero", ".space", ".skip"), _space),
    ".fill": _fill,
    ".org": _origin,
    ".align": _align_as_target,
    **{f".balign{suffix}": partial(_align, True, size) for suffix, size in (("", 1), ("w", 2), ("l", 4))},
    **{f".p2align{suffix}": partial(_align, False, size) for suffix, size in (("", 1), ("w", 2), ("l", 4))},
}
