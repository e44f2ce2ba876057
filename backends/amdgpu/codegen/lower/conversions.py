"""Conversions between float formats, and between floats and integers. Each rounds once."""

from collections.abc import Callable

from wavecheck.backends.amdgpu.codegen.lower import integers
from wavecheck.backends.amdgpu.codegen.lower.bits import leading_zeros
from wavecheck.backends.amdgpu.codegen.lower.builder import MirBuilder
from wavecheck.backends.amdgpu.codegen.lower.floats import Floats
from wavecheck.backends.amdgpu.codegen.mir import ONES, Word, Words
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.types import BFLOAT, DOUBLE, FLOAT, HALF, FloatType, Type

QUIET_BFLOAT = 0x40


def convert(b: MirBuilder, x: Words, source: Type, result: Type) -> Words:
    for type in {source, result} - {HALF, BFLOAT, FLOAT, DOUBLE}:
        raise Unsupported(f"this operation on {type}")
    if source == result:
        return x
    if source == DOUBLE:
        x = b.compute("v_cvt_f32_f64", x) if result == FLOAT else _round_to_odd(b, x, result)
    elif source != FLOAT:
        x = (b.op("v_cvt_f32_f16", x[0]) if source == HALF else b.op("shl", x[0], 16),)
    if result == DOUBLE:
        return b.compute("v_cvt_f64_f32", x[0], words=2)
    if result == BFLOAT:
        high = b.op("lshr", x[0], 16)
        rounded = b.op("lshr", b.op("add", b.op("add", x[0], b.op("and", high, 1)), 0x7FFF), 16)
        return (b.select(Floats(b, 32).compare("uno", x, x), b.op("or", high, QUIET_BFLOAT), rounded),)
    return (b.op("v_cvt_f16_f32", x[0]),) if result == HALF else x


def float_operation(
    b: MirBuilder, type: Type, build: Callable[..., Words], *operands: Words, in_f32: bool = False
) -> Words:
    """`build(floats, *operands)`. bfloat has no instructions, so it is computed in f32, as is f16 if `in_f32`."""
    if not isinstance(type, FloatType) or type not in (HALF, BFLOAT, FLOAT, DOUBLE) or (in_f32 and type == DOUBLE):
        raise Unsupported(f"this operation on {type}")
    if type == BFLOAT or in_f32:
        return convert(b, build(Floats(b, 32), *(convert(b, x, type, FLOAT) for x in operands)), FLOAT, type)
    return build(Floats(b, type.bits), *operands)


def _round_to_odd(b: MirBuilder, x: Words, result: Type) -> Words:
    """To f32, with the last bit set if it is inexact, so that a further rounding is as good as the first."""
    if result == BFLOAT and not Floats(b, 32).keeps_subnormals:
        raise Unsupported("double to bfloat while f32 subnormals are flushed")
    double = Floats(b, 64)
    nearest = b.compute("v_cvt_f32_f64", x)[0]
    back = b.compute("v_cvt_f64_f32", nearest, words=2)
    overshot = double.compare("ogt", double.absolute(back), double.absolute(x))
    truncated = b.op("sub", nearest, b.mask_to_word(overshot))
    return (b.op("or", truncated, b.mask_to_word(double.compare("one", back, x))),)


def integer_to_float(b: MirBuilder, value: Words, bits: int, is_signed: bool, result: Type) -> Words:
    value, letter = integers.extend(b, value, bits, is_signed), "i" if is_signed else "u"
    if result == BFLOAT and bits > 24:
        if bits > 32:
            raise Unsupported("an integer of more than 32 bits to bfloat")
        return convert(b, integer_to_float(b, value, bits, is_signed, DOUBLE), DOUBLE, result)
    if result == DOUBLE and len(value) <= 2:
        double, top = Floats(b, 64), b.compute(f"v_cvt_f64_{letter}32", value[-1], words=2)
        if len(value) == 1:
            return top
        return double.op("add", double.scale(top, 32), b.compute("v_cvt_f64_u32", value[0], words=2))
    if len(value) == 1:  # an integer that f32 cannot hold is too large for f16 anyway
        return convert(b, (b.op(f"v_cvt_f32_{letter}32", value[0]),), FLOAT, result)
    sign = b.op("ashr", value[-1], 31) if is_signed else 0
    through = DOUBLE if result == DOUBLE else FLOAT
    *low, high = _wide_unsigned_to_float(b, integers.negate_if(b, sign, value), through)
    return convert(b, (*low, b.op("or", high, b.op("and", sign, 1 << 31))), through, result)


def _wide_unsigned_to_float(b: MirBuilder, value: Words, result: Type) -> Words:
    """Normalise, convert the top words with a sticky bit for the others, and scale back."""
    bits, kept = 32 * len(value), 2 if result == DOUBLE else 1
    zeros = b.op("umin", leading_zeros(b, value, bits)[0], bits - 1)
    normal = integers.shift(b, "shl", value, (zeros,), bits)
    sticky: Word = 0
    for word in normal[:-kept]:
        sticky = b.op("or", sticky, word)
    top = (b.op("or", normal[-kept], b.op("umin", sticky, 1)), *normal[len(normal) - kept + 1 :])
    rounded = integer_to_float(b, top, 32 * kept, False, result)
    return Floats(b, 32 * kept).scale(rounded, b.op("sub", bits - 32 * kept, zeros))


def float_to_integer(b: MirBuilder, x: Words, source: Type, bits: int, is_signed: bool) -> Words:
    through = DOUBLE if source == DOUBLE or bits > 32 else FLOAT
    x = convert(b, x, source, through)
    if bits <= 32:
        name = f"v_cvt_{'i' if is_signed else 'u'}32_f{32 * len(x)}"
        return b.compute(name, x if len(x) > 1 else x[0])
    double, words = Floats(b, 64), []
    rest = double.op("trunc", double.absolute(x))
    for index in reversed(range(1, integers.word_count(bits))):  # peel off 32 bits at a time, from the top
        digit = double.op("trunc", double.scale(rest, -32 * index & ONES))
        rest = double.subtract(rest, double.scale(digit, 32 * index))
        words.append(b.compute("v_cvt_u32_f64", digit)[0])
    magnitude = (b.compute("v_cvt_u32_f64", rest)[0], *reversed(words))
    return integers.negate_if(b, b.op("ashr", x[1], 31) if is_signed else 0, magnitude)


def float_to_saturated_integer(b: MirBuilder, x: Words, source: Type, bits: int, is_signed: bool) -> Words:
    double, x = Floats(b, 64), convert(b, x, source, DOUBLE)
    low, end = (-(1 << bits - 1), 1 << bits - 1) if is_signed else (0, 1 << bits)
    result = float_to_integer(b, x, DOUBLE, bits, is_signed)
    result = b.select_words(double.compare("ole", x, float(low)), integers.constant(low, bits), result)
    result = b.select_words(double.compare("oge", x, float(end)), integers.constant(end - 1, bits), result)
    return b.select_words(double.compare("uno", x, x), integers.constant(0, bits), result)
