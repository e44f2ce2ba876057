"""Float operations against exact fractions, and the latitude that flags and attributes give."""

import math
import struct
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

FORMATS = {"half": (16, 11), "bfloat": (16, 8), "float": (32, 24), "double": (64, 53)}
EXACT = {
    "fadd": lambda a, b, c: a + b,
    "fmul": lambda a, b, c: a * b,
    "fdiv": lambda a, b, c: a / b,
    "frem": lambda a, b, c: a - b * math.trunc(a / b),
    "fma": lambda a, b, c: a * b + c,
}


def shape(type):
    """The bits after the point, the exponent of the smallest step, and the bits of infinity."""
    width, precision = FORMATS[type]
    exponents = 1 << (width - precision)
    return precision - 1, 3 - exponents // 2 - precision, (exponents - 1) << (precision - 1)


def value_of(type, bits):
    places, least, _ = shape(type)
    sign, magnitude = divmod(bits, 1 << (FORMATS[type][0] - 1))
    exponent = max((magnitude >> places) - 1, 0)
    return (-1) ** sign * (magnitude - (exponent << places)) * Fraction(2) ** (exponent + least)


def rounded(type, number):
    places, least, infinity = shape(type)
    steps = abs(Fraction(number)) / Fraction(2) ** least
    exponent = max(int(steps).bit_length() - places - 1, 0)
    return min((exponent << places) + round(steps / 2**exponent), infinity) | (number < 0) << (FORMATS[type][0] - 1)


def finite(type):
    places, _, infinity = shape(type)
    one = infinity >> 1 >> places << places
    magnitudes = st.integers(1, infinity - 1) | st.integers(one - (2 << places), one + (2 << places))
    return st.builds(lambda sign, bits: sign << (FORMATS[type][0] - 1) | bits, st.booleans(), magnitudes)


@pytest.mark.parametrize("type", FORMATS)
@settings(max_examples=15)
@given(data=st.data())
def test_arithmetic_rounds_once(ir, type, data):
    rows = data.draw(st.lists(st.tuples(*[finite(type)] * 3), min_size=10, max_size=10))
    for name, model in EXACT.items():
        text = ir.function(type, [type] * 3, f"%r = {name} {type} %a, %b")
        text = ir.intrinsic("fma", *[type] * 4) if name == "fma" else text
        for row, found in zip(rows, ir.answers(text, *map(list, zip(*rows, strict=True))), strict=True):
            if exact := model(*(value_of(type, bits) for bits in row)):
                assert found == rounded(type, exact), (name, row)


@pytest.mark.parametrize("type", FORMATS)
@settings(max_examples=15)
@given(data=st.data())
def test_fmuladd_may_be_fused_or_not(ir, type, data):
    row = data.draw(st.tuples(*[finite(type)] * 3))
    a, b, c = (value_of(type, bits) for bits in row)
    (expected,) = ir.run(ir.intrinsic("fmuladd", *[type] * 4), *([bits] for bits in row)).returned
    product = rounded(type, a * b)
    overflows = product & shape(type)[2] == shape(type)[2]
    for exact in filter(None, [a * b + c, not overflows and value_of(type, product) + c]):
        assert expected.accepts(np.array([rounded(type, exact)], np.uint64))


@pytest.mark.parametrize("type", FORMATS)
@pytest.mark.parametrize("width", [16, 64, 128])
@settings(max_examples=10)
@given(data=st.data())
def test_conversions(ir, type, width, data):
    half, integer = 1 << (width - 1), f"i{width}"
    near_ties = st.builds(
        lambda shift, step: (0x1000001 << shift) % half + step, st.integers(0, width), st.integers(0, 1)
    )
    whole = data.draw(st.lists(st.integers(-half, half - 1) | near_ties, min_size=8, max_size=8))
    text = ir.function(type, [integer], f"%r = sitofp {integer} %a to {type}")
    assert ir.answers(text, whole) == [rounded(type, each) for each in whole]
    floats = data.draw(st.lists(finite(type), min_size=8, max_size=8))
    cut = [math.trunc(value_of(type, bits)) for bits in floats]
    text = ir.function(integer, [type], f"%r = fptosi {type} %a to {integer}")
    assert ir.answers(text, floats) == [each % (2 * half) if -half <= each < half else None for each in cut]
    text = ir.intrinsic("fptoui.sat", integer, type)
    assert ir.answers(text, floats) == [min(max(each, 0), 2 * half - 1) for each in cut]


def bits(number):
    return number if isinstance(number, int) else struct.unpack("<I", struct.pack("<f", number))[0]


SIGNALLING, THIRD, DENORMAL = 0x7FA0_0000, 0x3EAA_AAAB, 0x0000_1000
FLUSHING = {"denormal-fp-math-f32": "preserve-sign"}


@pytest.mark.parametrize(
    ("operation", "attributes", "operands", "right", "wrong"),
    [
        ("fadd float %a, %b", {}, (math.inf, -math.inf), [0x7FC0_0000, 0xFFC1_2345], [math.inf, SIGNALLING]),
        ("fsub float %a, %b", {}, (0.0, 0.0), [0.0], [-0.0]),
        ("fsub nsz float %a, %b", {}, (0.0, 0.0), [0.0, -0.0], [1]),
        ("fsub float %a, %b", {"no-signed-zeros-fp-math": "true"}, (0.0, 0.0), [-0.0], [1]),
        ("fadd nnan float %a, %b", {}, (math.nan, 1.0), [5.0], []),
        ("fmul float %a, %b", {}, (DENORMAL, 1.0), [DENORMAL], [0.0]),
        ("fmul float %a, %b", FLUSHING, (DENORMAL, 1.0), [DENORMAL, 0.0], [-0.0]),
        ("fdiv float %a, %b", {}, (1.0, 3.0), [THIRD], [THIRD - 1]),
        ("fdiv float %a, %b, !fpmath !{float 2.5}", {}, (1.0, 3.0), [THIRD - 2, THIRD + 2], [THIRD + 64]),
        ("fdiv arcp float %a, %b", {}, (1.0, 3.0), [THIRD - 1], [0.5]),
        ("call float @llvm.minnum(float %a, float %b)", {}, (math.nan, 2.0), [2.0], [math.nan]),
        ("call float @llvm.minnum(float %a, float %b)", {}, (SIGNALLING, 2.0), [2.0, math.nan], []),
        ("call float @llvm.minimum(float %a, float %b)", {}, (0.0, -0.0), [-0.0], [0.0]),
        ("fneg float %a", {}, (SIGNALLING, 0), [SIGNALLING | 1 << 31], [SIGNALLING, 0xFFE0_0000]),
    ],
)
def test_latitude(ir, operation, attributes, operands, right, wrong):
    text = ir.function("float", ["float", "float"], f"%r = {operation}")
    (expected,) = ir.run(text, *([bits(each)] for each in operands), attributes=attributes).returned
    accepted = expected.accepts(np.array([bits(each) for each in right + wrong], np.uint64))
    assert accepted.tolist() == [True] * len(right) + [False] * len(wrong)


@pytest.mark.parametrize("count", [1, 3, 17])
def test_a_signalling_nan_may_lose_in_any_thread(ir, count):
    text = ir.intrinsic("minimumnum", "half", "half", "half")
    assert ir.answers(text, [0x7C01] * count, [0xC600] * count) == [0xC600] * count


def test_an_outcome_says_whether_floats_were_exact(ir):
    def is_exact(flags):
        text = ir.function("float", ["float"], f"%r = fdiv {flags} float 1.0, %a")
        return ir.run(text, [bits(3.0)]).exact_floats

    assert is_exact("")
    assert not is_exact("afn")
