"""Reads operands and modifiers as they are written, before any opcode is chosen."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

from wavecheck.backends.amdgpu.isa import registers
from wavecheck.backends.amdgpu.isa.constants import WrittenNumber, real_bits
from wavecheck.backends.amdgpu.isa.cursor import OperandCursor
from wavecheck.backends.amdgpu.isa.model import Kind, Operand
from wavecheck.backends.amdgpu.isa.modifiers import Modifier, is_bare_modifier, read_modifier
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.mc.expressions import error_at

Written: TypeAlias = Operand | WrittenNumber
Item: TypeAlias = Written | Modifier | list[Operand]  # a list is an image's addresses
SpecialReaders: TypeAlias = Mapping[
    int, Callable[[Processor, OperandCursor], int | list[Operand]]
]  # by the operand's index

_NUMBERED = re.compile(r"(v|s|acc|a|ttmp)(?:([0-9]{1,9})(\.[lh])?(?![\w.$])|\s*\[)", re.ASCII)
_REAL = re.compile(r"-?\s*(?:(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)(?![\w.$])")
_HEX_REAL = re.compile(r"-?0[xX][0-9a-fA-F]*\.?[0-9a-fA-F]*[pP][-+]?[0-9]{1,3}(?!\w)")
_NAMED_VALUE = re.compile(r"\w+\s*:(?!:)")
_MODIFIED = re.compile(r"\||abs\s*\(|\[")
_OFF = Operand(Kind.OFF)


def scan(
    processor: Processor, cursor: OperandCursor, special: SpecialReaders, operands: int
) -> Iterator[tuple[int, Item]]:
    """Each item with its position, up to the end of the text or a `::`. Commas between them are optional.

    Until there are that many operands, a word such as `scc` or `done` after a comma is a register or a symbol.
    """
    count, after_comma = 0, True
    while not cursor.at_end and not cursor.text.startswith("::", cursor.position):
        start, word = cursor.position, cursor.next_word()
        item: Item
        if count in special:
            value = special[count](processor, cursor)
            item = WrittenNumber(value) if isinstance(value, int) else value
        elif word and (
            cursor.peek(_NAMED_VALUE) or (is_bare_modifier(word) and not (after_comma and count < operands))
        ):
            item = read_modifier(processor, cursor)
        else:
            item = _OFF if cursor.accept_word("off") else _read_operand(processor, cursor)
        count += not isinstance(item, Modifier)
        yield start, item
        after_comma = cursor.accept(",")


def read_addresses(processor: Processor, cursor: OperandCursor) -> list[Operand]:
    """`[v4, v1, v[6:7]]`, which need not be in sequence, or one tuple."""
    if not cursor.accept("["):
        return [_read_register(processor, cursor)]
    if not processor.has("nsa-encoding"):
        return [_read_register_list(processor, cursor)]
    members = [_read_register(processor, cursor)]
    while cursor.accept(","):
        members.append(_read_register(processor, cursor))
    cursor.expect("]")
    return members


def _is_register(cursor: OperandCursor) -> bool:
    return bool(cursor.peek(_NUMBERED)) or cursor.next_word() in registers.NAMED_REGISTERS


def _accept_minus(cursor: OperandCursor) -> bool:
    """Before a number, a minus is part of the number."""
    start = cursor.position
    if cursor.accept("-") and (_is_register(cursor) or cursor.peek(_MODIFIED)):
        return True
    cursor.position = start
    if cursor.text.startswith("--", start):
        raise cursor.error("invalid syntax, expected 'neg' modifier")
    return False


def _read_operand(processor: Processor, cursor: OperandCursor) -> Written:
    start = cursor.position
    if cursor.accept_call("sext"):
        operand = _read_value(processor, cursor)._replace(sext=True)
        cursor.expect(")")
    else:
        has_minus = _accept_minus(cursor)
        has_neg = not has_minus and cursor.accept_call("neg")
        has_abs = cursor.accept_call("abs")
        has_lit = cursor.accept_call("lit")
        has_bars = not has_abs and cursor.accept("|")
        operand = _read_value(processor, cursor, primary=has_bars)
        for closer in "|" * has_bars + ")" * (has_neg + has_abs + has_lit):
            cursor.expect(closer)
        if has_lit:
            if not isinstance(operand, WrittenNumber):
                raise error_at(start, "expected immediate with lit modifier")
            operand = operand._replace(lit=True)
        if has_minus or has_neg or has_abs or has_bars:
            operand = operand._replace(neg=has_minus or has_neg, abs=has_abs or has_bars)
    if isinstance(operand, Operand) and operand.kind is Kind.SYMBOLIC and (operand.neg or operand.abs or operand.sext):
        raise error_at(start, "expected an absolute expression")
    return operand


def _read_value(processor: Processor, cursor: OperandCursor, primary: bool = False) -> Written:
    if cursor.accept("["):
        return _read_register_list(processor, cursor)
    if _is_register(cursor):
        return _read_register(processor, cursor)
    if real := cursor.match(_REAL):
        return WrittenNumber(real_bits(float("".join(real[0].split())), "f64"), is_real=True)
    if real := cursor.match(_HEX_REAL):
        try:
            return WrittenNumber(real_bits(float.fromhex(real[0]), "f64"), is_real=True)
        except (OverflowError, ValueError):
            raise error_at(real.start(), "invalid floating point literal") from None
    value = cursor.expression(primary)
    return WrittenNumber(value) if isinstance(value, int) else Operand(Kind.SYMBOLIC, expression=value)


def _read_register(processor: Processor, cursor: OperandCursor) -> Operand:
    start, found = cursor.position, cursor.match(_NUMBERED)
    if not found:
        name = cursor.next_word()
        if name not in registers.NAMED_REGISTERS:
            raise cursor.error("expected a register")
        if name not in registers.named_registers(processor):
            raise cursor.error(f"{name} register not available on this GPU")
        cursor.accept(name)
        return registers.named_registers(processor)[name]
    if found[2]:
        first = last = int(found[2])
    else:
        first = cursor.bounded(0, 0xFFFF_FFFF, "register index")
        last = cursor.bounded(first, 0xFFFF_FFFF, "register index") if cursor.accept(":") else first
        cursor.expect("]")
    kind, base, count = registers.banks(processor)["a" if found[1] == "acc" else found[1]]
    half = {".l": 0, ".h": 1}.get(found[3])
    operand = Operand(kind, base + first, last - first + 1, half=half)
    if last >= count:
        raise error_at(start, "register index is out of range" if count else "register not available on this GPU")
    if half is not None and kind is not Kind.VGPR:
        raise error_at(start, "only a VGPR has halves")
    return _checked(operand, start)


def _checked(operand: Operand, start: int) -> Operand:
    if operand.kind is Kind.SGPR and operand.value % registers.scalar_alignment(operand.dwords):
        raise error_at(start, "invalid register alignment")
    if operand.dwords not in registers.TUPLE_SIZES:
        raise error_at(start, "invalid or unsupported register size")
    return operand


def _read_register_list(processor: Processor, cursor: OperandCursor) -> Operand:
    """What follows the bracket of `[s0,s1]`."""
    start, members = cursor.position, [_read_register(processor, cursor)]
    while cursor.accept(","):
        members.append(_read_register(processor, cursor))
    cursor.expect("]")
    kind, first = members[0][:2]
    operand = Operand(kind, first, len(members))
    if members != [Operand(kind, first + index) for index in range(len(members))]:
        raise error_at(start, "registers in a list must be single, of one kind, and consecutive")
    if registers.find_name(processor, operand) is None:
        raise error_at(start, "register does not fit in the list")
    return _checked(operand, start)
