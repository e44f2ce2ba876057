"""Each pure instruction against a plain definition on Python's integers and fractions."""

import itertools
import math
import operator
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wavecheck.backends.ptx.semantics import find_operation
from wavecheck.backends.ptx.types import bits_of, constant


def compute(mnemonic, *columns):
    """On lists of bits. Scalars, which stand for values that all threads share, must agree with arrays."""
    operation = find_operation(mnemonic)
    types = [type.unsigned if operation.on_bits else type for type in operation.sources]
    arrays = [
        np.array([constant(each, type) for each in column])[None] for column, type in zip(columns, types, strict=False)
    ]
    with np.errstate(all="ignore"):
        together = bits_of(operation.compute(*arrays))
        first = bits_of(operation.compute(*(array[0, 0] for array in arrays)))
    assert together.itemsize == first.itemsize == operation.result.size
    assert first == together[0, 0]
    return together[0].tolist()


def truncated(a, b):
    return math.trunc(Fraction(a, b))


def clamp(value, low, high):
    return min(max(value, low), high)


def low_24(value, is_signed):
    return (value + (is_signed << 23)) % 2**24 - (is_signed << 23)


def field(value, start, length, bits, is_signed):
    start, length = start & 255, length & 255
    part = value >> start & (1 << length) - 1
    return part - (part >> length - 1 << length) if is_signed and length else part


def insert(part, value, start, length):
    mask = (1 << (length & 255)) - 1 << (start & 255)
    return value & ~mask | part << (start & 255) & mask


def permute(a, b, selector):
    picked = [((b << 32 | a) >> 8 * (selector >> 4 * n & 7) & 255, selector >> 4 * n & 8) for n in range(4)]
    return sum((255 * (byte >> 7) if signs else byte) << 8 * n for n, (byte, signs) in enumerate(picked))


def integer_cases():
    for kind, bits in itertools.product("us", (16, 32, 64)):
        type, is_signed = f"{kind}{bits}", kind == "s"
        yield from {
            f"add.{type}": operator.add,
            f"sub.{type}": operator.sub,
            f"mul.lo.{type}": operator.mul,
            f"mul.hi.{type}": lambda a, b, bits=bits: a * b >> bits,
            f"mad.hi.{type}": lambda a, b, c, bits=bits: (a * b >> bits) + c,
            f"div.{type}": lambda a, b: truncated(a, b) if b else -1,
            f"rem.{type}": lambda a, b: a - truncated(a, b) * b if b else -1,
            f"min.{type}": min,
            f"max.{type}": max,
            f"sad.{type}": lambda a, b, c: abs(a - b) + c,
            f"shr.{type}": lambda a, n: a >> min(n, 64),
            f"setp.le.{type}": operator.le,
            f"set.gt.u32.{type}": lambda a, b: -(a > b),
            f"cvt.sat.s8.{type}": lambda a: clamp(a, -128, 127),
            f"cvt.u64.{type}": int,
        }.items()
        if bits < 64:
            yield f"mad.wide.{type}", lambda a, b, c: a * b + c
        if bits > 16:
            yield f"bfe.{type}", lambda a, b, c, bits=bits, s=is_signed: field(a, b, c, bits, s)
            yield f"bfind.{type}", lambda a: max(a, ~a).bit_length() - 1
        if bits == 32:
            yield f"mul24.hi.{type}", lambda a, b, s=is_signed: low_24(a, s) * low_24(b, s) >> 16
    for bits in (32, 64):
        yield from {
            f"shl.b{bits}": lambda a, n: a << min(n, 64),
            f"popc.b{bits}": int.bit_count,
            f"clz.b{bits}": lambda a, bits=bits: bits - a.bit_length(),
            f"brev.b{bits}": lambda a, bits=bits: int(f"{a:0{bits}b}"[::-1], 2),
            f"bfi.b{bits}": insert,
            f"selp.b{bits}": lambda a, b, p: a if p else b,
        }.items()
    yield from {
        "add.sat.s32": lambda a, b: clamp(a + b, -(2**31), 2**31 - 1),
        "abs.s32": abs,
        "cnot.b16": lambda a: a == 0,
        "shf.l.wrap.b32": lambda a, b, n: (b << 32 | a) << n % 32 >> 32,
        "shf.r.clamp.b32": lambda a, b, n: (b << 32 | a) >> min(n, 32),
        "prmt.b32": permute,
        "lop3.b32": lambda a, b, c, t: sum(
            (t >> (a >> n & 1) * 4 + (b >> n & 1) * 2 + (c >> n & 1) & 1) << n for n in range(32)
        ),
        "bmsk.clamp.b32": lambda start, width: (1 << min(width, 32)) - 1 << min(start, 32),
        "szext.wrap.s32": lambda a, n: field(a, 0, n % 32, 32, True),
        "dp4a.u32.u32": lambda a, b, c: sum((a >> n & 255) * (b >> n & 255) for n in (0, 8, 16, 24)) + c,
        "vabsdiff4.u32.u32.u32.add": lambda a, b, c: (
            sum(abs((a >> n & 255) - (b >> n & 255)) for n in (0, 8, 16, 24)) + c
        ),
        "slct.u32.s32": lambda a, b, c: a if c >= 0 else b,
    }.items()


INTEGER_CASES = dict(integer_cases())


@pytest.mark.parametrize("mnemonic", INTEGER_CASES)
def test_integer_instruction(mnemonic):
    operation, rng = find_operation(mnemonic), np.random.default_rng(0)
    columns = []
    for type in operation.sources:
        top = 1 << type.bits - 1
        pool = [
            0,
            1,
            2,
            7,
            8,
            31,
            32,
            33,
            63,
            64,
            255,
            256,
            top - 1,
            top,
            top + 1,
            -2,
            -1,
            *rng.integers(2**63, size=8).tolist(),
        ]
        bits = [pool[index] % (2 * top) for index in rng.integers(len(pool), size=600)]
        columns.append([each - 2 * (each & top) * (type.kind == "s") for each in bits])
    expected = [INTEGER_CASES[mnemonic](*row) % (1 << operation.result.bits) for row in zip(*columns, strict=True)]
    assert compute(mnemonic, *columns) == expected


FORMATS = {"f16": (11, 15), "bf16": (8, 127), "f32": (24, 127), "f64": (53, 1023)}  # bits of precision, and the bias
MODES = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}


def sign_bit(type):
    return 1 << int(type[-2:]) - 1


def infinity(type):
    return sign_bit(type) - (1 << FORMATS[type][0] - 1)


def exact(bits, type):
    (precision, bias), size = FORMATS[type], bits & sign_bit(type) - 1
    exponent = max(size >> precision - 1, 1)
    value = (size - (exponent - 1 << precision - 1)) * Fraction(2) ** (exponent - bias - precision + 1)
    return -value if bits & sign_bit(type) else value


def rounded(value, type, mode):
    precision, bias = FORMATS[type]
    exponent = value.numerator.bit_length() - value.denominator.bit_length()
    exponent = max(exponent - (abs(value) < Fraction(2) ** exponent), 1 - bias)
    size = abs(MODES[mode](value / Fraction(2) ** (exponent - precision + 1))) + (exponent + bias - 1 << precision - 1)
    inwards = mode in ("rz", "rp" if value < 0 else "rm")
    return min(size, infinity(type) - inwards) | sign_bit(type) * (value < 0)


def finite(type):
    one, step = FORMATS[type][1] << FORMATS[type][0] - 1, 1 << FORMATS[type][0] - 1
    near = st.builds(
        operator.add, st.sampled_from([4, step, one, one - 9 * step, infinity(type) - 4]), st.integers(-3, 3)
    )
    sizes = st.one_of(near, st.integers(one - 3 * step, one + 3 * step), st.integers(1, infinity(type) - 1))
    return st.builds(operator.or_, sizes, st.sampled_from([0, sign_bit(type)]))


ARITHMETIC = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}


@pytest.mark.parametrize("type", FORMATS)
@settings(max_examples=40)
@given(data=st.data())
def test_arithmetic_rounds_once(type, data):
    operands = data.draw(st.tuples(*[finite(type)] * 3))
    a, b, c = (exact(each, type) for each in operands)
    narrow = type.endswith("16")
    results = {name: function(a, b) for name, function in ARITHMETIC.items() if not (narrow and name == "div")}
    for (name, value), mode in itertools.product([*results.items(), ("fma", a * b + c)], ["rn"] if narrow else MODES):
        if value:
            assert compute(f"{name}.{mode}.{type}", *zip(operands)) == [rounded(value, type, mode)], (name, mode)


@settings(max_examples=40)
@given(finite("f64"), finite("f32"), st.integers(-(2**63), 2**63 - 1).filter(bool))
def test_conversions_round_as_they_say(double, single, integer):
    for mode, to_integer in MODES.items():
        for type in ("f16", "bf16", "f32"):
            assert compute(f"cvt.{mode}.{type}.f64", [double]) == [rounded(exact(double, "f64"), type, mode)]
        for type in FORMATS:
            assert compute(f"cvt.{mode}.{type}.s64", [integer]) == [rounded(Fraction(integer), type, mode)]
        whole = to_integer(exact(single, "f32"))
        assert compute(f"cvt.{mode}i.s32.f32", [single]) == [clamp(whole, -(2**31), 2**31 - 1) % 2**32]
        assert compute(f"cvt.{mode}i.u64.f32", [single]) == [clamp(whole, 0, 2**64 - 1)]


ONE, TWO, NAN, NEGATIVE = 0x3F80_0000, 0x4000_0000, 0x7FC0_0000, 0x8000_0000


@pytest.mark.parametrize(
    ("mnemonic", "operands", "expected"),
    [
        ("add.ftz.f32", (5, 0x0080_0000), 0x0080_0000),
        ("mul.ftz.f32", (NEGATIVE | 0x0080_0000, 0x3F00_0000), NEGATIVE),
        ("mul.f32", (0x0080_0000, 0x3F00_0000), 0x0040_0000),
        ("add.sat.f32", (ONE, ONE), ONE),
        ("add.sat.f32", (NAN, ONE), 0),
        ("sub.rm.f32", (ONE, ONE), NEGATIVE),
        ("fma.rn.relu.f16", (0x3C00, 0xC000, 0x3C00), 0),
        ("fma.rn.f32.f16", (0x3C00, 0x0001, 0), 0x3380_0000),
        ("sub.sat.f32.bf16", (0x4040, ONE), ONE),
        ("add.f16x2", (0x3C00_4000, 0x4000_C000), 0x4200_0000),
        ("neg.bf16x2", (0x3F80_BF80,), 0xBF80_3F80),
        ("min.f32", (NAN, TWO), TWO),
        ("min.f32", (0, NEGATIVE), NEGATIVE),
        ("max.NaN.f32", (NAN, TWO), 0x7FFF_FFFF),
        ("max.xorsign.abs.f32", (NEGATIVE | ONE, TWO), NEGATIVE | TWO),
        ("setp.ne.f32", (NAN, ONE), 0),
        ("setp.ltu.f32", (NAN, ONE), 1),
        ("setp.eq.ftz.f32", (1, 0), 1),
        ("set.lt.f16x2.f16x2", (0x3C00_4000, 0x4000_3C00), 0x3C00_0000),
        ("cvt.rzi.s32.f32", (NAN,), 0),
        ("cvt.rzi.s64.f32", (NAN,), 1 << 63),
        ("cvt.rpi.ftz.s32.f32", (1,), 0),
        ("cvt.rni.f32.f32", (0x4020_0000,), TWO),
        ("cvt.sat.f32.f32", (NEGATIVE | ONE,), 0),
        ("cvt.rn.f16x2.f32", (ONE, TWO), 0x3C00_4000),
        ("cvt.rna.tf32.f32", (ONE | 0x1000,), ONE | 0x2000),
        ("cvt.rn.satfinite.e4m3x2.f32", (0x7F00_0000, ONE), 0x7E38),
        ("copysign.f32", (NEGATIVE, TWO), NEGATIVE | TWO),
        ("testp.subnormal.f32", (1,), 1),
        ("ex2.approx.f32", (ONE,), TWO),
        ("div.approx.f32", (ONE, 0x7F00_0000), 0),
    ],
)
def test_float_modifiers_and_special_values(mnemonic, operands, expected):
    assert compute(mnemonic, *zip(operands)) == [expected]
