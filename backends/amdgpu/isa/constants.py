"""Constant operands: which are inline, what the literal word holds, and what the instruction then sees."""

import math
import struct
from functools import cache
from typing import NamedTuple, TypeAlias

from wavecheck.backends.amdgpu.isa.model import Kind, Operand, Slot, Type
from wavecheck.backends.integers import signed

LITERAL = 255
_WORD = 0xFFFF_FFFF
_INTEGER_CODES = {number: 128 + number if number >= 0 else 192 - number for number in range(-16, 65)}
_INTEGERS = {code: number for number, code in _INTEGER_CODES.items()}
_INVERSE_2PI = 248
_REALS = dict(enumerate((0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 0.15915494309189532), start=240))

_SHORT_TYPES = (Type.I16, Type.F16, Type.BF16)
_REAL_FORMATS = {
    Type.F16: "f16",
    Type.V2F16: "f16",
    Type.V2F16_SPLAT: "f16x2",
    Type.BF16: "bf16",
    Type.V2BF16: "bf16",
    Type.F64: "f64",
    Type.I64: "f64",
}
_PACKINGS = {"f16": "<e", "f32": "<f", "f64": "<d"}
_SMALLEST_NORMALS = {"f16": 2.0**-14, "bf16": 2.0**-126, "f32": 2.0**-126, "f64": 0.0}

# The bits to look for among the inline constants, and the word that holds them as a literal if one can.
_Candidates: TypeAlias = tuple[int, int | None] | None


class WrittenNumber(NamedTuple):
    """A constant as it is written."""

    value: int  # signed; for a real, the bits of a double
    is_real: bool = False
    neg: bool = False
    abs: bool = False
    sext: bool = False
    lit: bool = False


def fits(number: int, width: int) -> bool:
    """As either a signed or an unsigned number."""
    return -(1 << width - 1) <= number < 1 << width


def real_bits(real: float, form: str) -> int:
    if form == "bf16":
        single = real_bits(real, "f32")
        is_cut = single == real_bits(_REALS[_INVERSE_2PI], "f32")  # the hardware's constant is not rounded
        return single + (0 if is_cut else 0x7FFF + (single >> 16 & 1)) >> 16
    return int.from_bytes(struct.pack(_PACKINGS[form], real), "little")


def _narrow(double: int, form: str) -> int | None:
    """None if the number overflows or underflows."""
    (real,) = struct.unpack("<d", double.to_bytes(8, "little"))
    try:
        bits = real_bits(real, form)
    except OverflowError:
        return None
    if 0 < abs(real) < _SMALLEST_NORMALS[form]:
        steps = abs(real) / _SMALLEST_NORMALS[form] * 2 ** {"f16": 10, "bf16": 7, "f32": 23}[form]
        return bits if steps.is_integer() else None
    return bits if math.isfinite(real) else None


def _real_format(slot: Slot) -> str:
    return "f64" if slot.type in (Type.BITS, Type.MASK) and slot.dwords == 2 else _REAL_FORMATS.get(slot.type, "f32")


def width_of(slot: Slot) -> int:
    """How many bits a constant has in a slot."""
    return 16 if slot.type in _SHORT_TYPES else 64 if _real_format(slot) == "f64" else 32


@cache
def _inline_reals(form: str) -> dict[int, int]:
    """The code for each pattern of bits."""
    if form == "f16x2":
        return {bits << 16 | bits: code for bits, code in _inline_reals("f16").items()}
    return {real_bits(real, form): code for code, real in _REALS.items()}


def _inline_code(slot: Slot, bits: int) -> int | None:
    width = 32 if slot.type is Type.I16 else width_of(slot)
    code = _INTEGER_CODES.get(signed(bits, width)) or _inline_reals(_real_format(slot)).get(bits % (1 << width))
    return code if code != _INVERSE_2PI or slot.has_inverse_2pi else None


def needs_literal(slot: Slot, operand: Operand) -> bool:
    return operand.code == LITERAL or (operand.kind is Kind.SYMBOLIC and not slot.syntax)


def is_inline_real(operand: Operand) -> bool:
    return operand.code in _REALS


def inline_constant(slot: Slot, code: int) -> Operand | None:
    if code in _INTEGERS:
        bits = _INTEGERS[code] % (1 << max(32, width_of(slot)))
    elif code in _REALS and (code != _INVERSE_2PI or slot.has_inverse_2pi):
        bits = next(bits for bits, each in _inline_reals(_real_format(slot)).items() if each == code)
    else:
        return None
    return Operand(Kind.CONSTANT, bits, slot.dwords, code=code)


def literal_constant(slot: Slot, word: int) -> Operand:
    bits = {Type.F64: word << 32, Type.I64: signed(word, 32) % (1 << 64)}.get(slot.type, word)
    return Operand(Kind.CONSTANT, bits, slot.dwords, code=LITERAL, literal=word)


def _with_sign(bits: int, width: int, number: WrittenNumber) -> int:
    sign = 1 << width - 1
    return (bits & ~sign if number.abs else bits) ^ sign * number.neg


def _is_raw_word(slot: Slot) -> bool:
    """The value of s_setreg_imm32_b32."""
    return slot.name == "imm32" and slot.type is Type.BITS


def _real_as_written(slot: Slot, number: WrittenNumber) -> _Candidates:
    if _is_raw_word(slot) or (slot.type is Type.I16 and _narrow(number.value, "f16") is None):
        return None
    bits = _narrow(_with_sign(number.value, 64, number), _real_format(slot).removesuffix("x2"))
    if bits is None:
        return None
    if slot.type is Type.F64:  # a literal loses the low word
        return bits if _inline_code(slot, bits) else bits & ~_WORD, bits >> 32
    return bits, None if width_of(slot) == 64 else bits


def _integer_as_written(slot: Slot, number: WrittenNumber) -> _Candidates:
    width = width_of(slot)
    if width == 64:
        bits = _with_sign(number.value % (1 << 64), 64, number)
        if not fits(number.value, 32):
            return bits, None
        is_high_word = slot.type is Type.F64 and _inline_code(slot, bits) is None
        return (bits & _WORD) << 32 if is_high_word else bits, bits & _WORD
    if not fits(number.value, width):
        return None
    is_half = slot.type in (Type.F16, Type.BF16) and "k" not in slot.accepts
    bits = _with_sign(number.value, 16 if slot.type is Type.V2F16 else width, number) & (0xFFFF if is_half else _WORD)
    return bits, bits


def constant_for(slot: Slot, number: WrittenNumber) -> Operand | None:
    """The operand for a written number, with its neg and abs applied. None if the slot's type cannot hold it."""
    written = (_real_as_written if number.is_real else _integer_as_written)(slot, number)
    if written is None:
        return None
    bits, word = written
    code = None if number.lit or "k" in slot.accepts else _inline_code(slot, bits)
    if code is not None:
        return inline_constant(slot, code)
    return None if word is None else literal_constant(slot, word)._replace(lit=number.lit)


def format_constant(slot: Slot, operand: Operand) -> str:
    if operand.code in _INTEGERS:
        return str(_INTEGERS[operand.code])
    if operand.code != LITERAL:
        if operand.literal:
            return hex(operand.literal)
        return "0.15915494" if operand.code == _INVERSE_2PI and width_of(slot) < 64 else str(_REALS[operand.code])
    if _is_raw_word(slot) and signed(operand.literal, 32) in _INTEGER_CODES:
        return str(signed(operand.literal, 32))
    word = operand.literal & 0xFFFF if slot.type in _SHORT_TYPES and not operand.lit else operand.literal
    return f"lit({word:#x})" if operand.lit else hex(word)


def as_disassembled(slot: Slot, operand: Operand) -> Operand:
    """Marks a literal that could be inline; and an inline real in an integer slot, which is shown as a half's bits."""
    if operand.code == LITERAL:
        bits = operand.literal if slot.type is Type.I64 else operand.value
        return operand._replace(lit=_inline_code(slot, bits) is not None)
    if slot.type is Type.I16 and operand.code in _REALS:
        return operand._replace(literal=real_bits(_REALS[operand.code], "f16"))
    return operand
