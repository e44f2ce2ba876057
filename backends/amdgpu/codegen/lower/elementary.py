"""Exponentials, logarithms and trigonometry in f32, on the hardware's base-2 and whole-turn instructions."""

import math
import struct

from wavecheck.backends.amdgpu.codegen.lower.floats import FINITE, Floats
from wavecheck.backends.amdgpu.codegen.mir import ONES, Words

SMALLEST_NORMAL = 2.0**-126


def _product(f: Floats, x: Words, factor: float) -> tuple[Words, Words]:
    """x * factor as a rounded product and its error, together about twice as precise as one float."""
    (head,) = struct.unpack("f", struct.pack("f", factor))
    rounded = f.op("mul", head, x)
    return rounded, f.op("fma", x, factor - head, f.op("fma", x, head, f.negate(rounded)))


def exp2(f: Floats, x: Words) -> Words:
    if not f.keeps_subnormals:
        return f.op("exp", x)
    tiny = f.compare("olt", x, -126.0)  # the instruction flushes subnormal results
    return f.scale(f.op("exp", f.op("add", x, f.select(tiny, 64.0, 0.0))), f.b.select(tiny, -64 & ONES, 0))


def exponential(f: Floats, x: Words, base: float) -> Words:
    head, tail = _product(f, x, math.log2(base))
    whole = f.op("rndne", head)
    power = f.scale(f.op("exp", f.op("add", f.subtract(head, whole), tail)), f.b.op("v_cvt_i32_f32", whole[0]))
    power = f.select(f.compare("olt", x, math.log(2.0**-151, base)), 0.0, power)
    return f.select(f.compare("ogt", x, math.log(2.0**129, base)), math.inf, power)


def log2(f: Floats, x: Words) -> Words:
    if not f.keeps_subnormals:
        return f.op("log", x)
    tiny = f.compare("olt", x, SMALLEST_NORMAL)  # the instruction flushes subnormal inputs
    return f.subtract(f.op("log", f.scale(x, f.b.select(tiny, 32, 0))), f.select(tiny, 32.0, 0.0))


def logarithm(f: Floats, x: Words, base: float) -> Words:
    binary = log2(f, x)
    return f.select(f.is_class(binary, FINITE), f.op("add", *_product(f, binary, math.log(2, base))), binary)


def trigonometric(f: Floats, x: Words, stem: str) -> Words:
    turns = f.op("mul", 1 / math.tau, x)
    return f.op(stem, f.op("fract", turns) if f.b.target.processor.has("trig-reduced-range") else turns)


def power(f: Floats, x: Words, y: Words) -> Words:
    """exp2(y * log2 |x|), with the signs and special cases of C's pow."""
    b, magnitude = f.b, f.absolute(x)
    exponent = f.select(f.compare("oeq", magnitude, 1.0), 0.0, f.op("mul", y, log2(f, magnitude)))
    result = exp2(f, exponent)
    is_whole, half = f.compare("oeq", f.op("trunc", y), y), f.op("mul", 0.5, y)
    is_odd = b.op("mask_and", is_whole, f.compare("one", f.op("trunc", half), half))
    result = f.select(is_odd, f.copy_sign(result, x), result)
    is_negative = b.op("mask_and", f.compare("olt", x, 0.0), f.is_class(x, FINITE))
    result = f.select(b.op("mask_and", is_negative, b.invert(is_whole)), math.nan, result)
    return f.select(f.compare("oeq", y, 0.0), 1.0, result)
