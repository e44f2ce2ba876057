"""Each pure instruction against a plain definition on Python's integers and fractions."""

import itertools
import math
import operator
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wavecheck.backends.ptx.semantics import find_operation, pure_instructions, warp
from wavecheck.backends.ptx.types import TYPES, bits_of, constant
from wavecheck.backends.simt.replay import Replay
from wavecheck.backends.simt.terms import variable


def source_types(operation):
    types = [type.unsigned if operation.on_bits else type for type in operation.sources]
    return types + [TYPES["pred"]] * operation.carry_in


def compute(mnemonic, *columns):
    """On lists of bits. Scalars, which stand for values that all threads share, must agree with arrays."""
    operation = find_operation(mnemonic)
    types = source_types(operation)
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


def parts(word, count, is_signed):
    return [field(word, 32 // count * index, 32 // count, 32, is_signed) for index in range(count)]


def by_parts(function, count, is_signed):
    def packed(a, b, *_):
        results = map(function, parts(a, count, is_signed), parts(b, count, is_signed))
        return sum(result % 2 ** (32 // count) << 32 // count * index for index, result in enumerate(results))

    return packed


def nth_set(mask, base, offset):
    places = range(base, 32) if offset > 0 else range(base, -1, -1) if offset else [base]
    found = [place for place in places if mask >> place & 1][max(abs(offset) - 1, 0) :] if base < 32 else []
    return found[0] if found else -1


def video_cases():
    steps = {"vadd": operator.add, "vsub": operator.sub, "vmin": min, "vmax": max, "vabsdiff": lambda a, b: abs(a - b)}
    for type, is_signed in (("u32", False), ("s32", True)):
        for count, suffix in ((1, ""), (2, "2"), (4, "4")):
            for name, step in steps.items():
                yield f"{name}{suffix}.{type}.{type}.{type}", by_parts(step, count, is_signed)
            yield f"vset{suffix}.{type}.{type}.lt", by_parts(operator.lt, count, is_signed)
            if suffix:  # halves are rounded away from zero
                average = by_parts(lambda a, b: (abs(a + b) + 1) // 2 * (-1) ** (a + b < 0), count, is_signed)
                yield f"vavrg{suffix}.{type}.{type}.{type}", average
        yield f"vshl.s32.s32.{type}.wrap", lambda a, n: a << n % 32
        yield f"vshr.s32.s32.{type}.wrap", lambda a, n: a >> n % 32
        for name, step in {"add": operator.add, "min": min, "max": max}.items():
            yield f"{name}.{type[0]}16x2", by_parts(step, 2, is_signed)
        for name, count, first in (("dp4a", 4, 0), ("dp2a.hi", 2, 2)):
            yield (
                f"{name}.s32.{type}",
                lambda a, b, c, count=count, first=first, s=is_signed: sum(
                    map(operator.mul, parts(a, count, True), parts(b, 4, s)[first:]), c
                ),
            )


def integer_cases():
    yield from video_cases()
    for type in ("pred", "b16", "b32", "b64"):
        yield from {f"and.{type}": operator.and_, f"or.{type}": operator.or_, f"xor.{type}": operator.xor}.items()
        yield f"not.{type}", operator.inv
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
            f"cvt.u64.{kind}8": int,
            f"selp.{type}": lambda a, b, p: a if p else b,
            f"setp.ne.b{bits}": operator.ne,
            f"set.eq.u32.b{bits}": lambda a, b: -(a == b),
            f"cnot.b{bits}": lambda a: a == 0,
            f"shl.b{bits}": lambda a, n: a << min(n, 64),
            f"shr.b{bits}": lambda a, n: a >> min(n, 64),
            f"selp.b{bits}": lambda a, b, p: a if p else b,
            f"abs.s{bits}": abs,
            f"neg.s{bits}": operator.neg,
        }.items()
        if bits < 64:
            yield f"mad.wide.{type}", lambda a, b, c: a * b + c
        if bits > 16:
            yield f"bfe.{type}", lambda a, b, c, bits=bits, s=is_signed: field(a, b, c, bits, s)
            yield f"bfind.{type}", lambda a: max(a, ~a).bit_length() - 1
            yield f"bfind.shiftamt.u{bits}", lambda a, bits=bits: bits - a.bit_length() if a else -1
            yield f"addc.{type}", lambda a, b, carry: a + b + carry
            yield f"subc.{type}", lambda a, b, no_borrow: a - b - (not no_borrow)
            yield f"madc.hi.{type}", lambda a, b, c, carry, bits=bits: (a * b >> bits) + c + carry
        if bits == 32:
            yield f"mul24.hi.{type}", lambda a, b, s=is_signed: low_24(a, s) * low_24(b, s) >> 16
            yield f"mad24.lo.{type}", lambda a, b, c, s=is_signed: low_24(a, s) * low_24(b, s) + c
            yield f"szext.wrap.{type}", lambda a, n, s=is_signed: field(a, 0, n % 32, 32, s)
    for bits in (32, 64):
        yield from {
            f"popc.b{bits}": int.bit_count,
            f"clz.b{bits}": lambda a, bits=bits: bits - a.bit_length(),
            f"brev.b{bits}": lambda a, bits=bits: int(f"{a:0{bits}b}"[::-1], 2),
            f"bfi.b{bits}": insert,
        }.items()
    yield from {
        "add.sat.s32": lambda a, b: clamp(a + b, -(2**31), 2**31 - 1),
        "fns.b32": lambda mask, base, offset: nth_set(mask, base, offset) if base < 32 else None,
        "cvt.pack.sat.u8.s32.b32": lambda a, b, c: c << 16 | clamp(a, 0, 255) << 8 | clamp(b, 0, 255),
        "prmt.b32.rc8": lambda a, _, c: (a >> c % 4 * 8 & 255) * 0x01010101,
        "shf.l.wrap.b32": lambda a, b, n: (b << 32 | a) << n % 32 >> 32,
        "shf.r.clamp.b32": lambda a, b, n: (b << 32 | a) >> min(n, 32),
        "prmt.b32": permute,
        "lop3.b32": lambda a, b, c, t: sum(
            (t >> (a >> n & 1) * 4 + (b >> n & 1) * 2 + (c >> n & 1) & 1) << n for n in range(32)
        ),
        "bmsk.clamp.b32": lambda start, width: (1 << min(width, 32)) - 1 << min(start, 32),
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
    for type in [*operation.sources, *source_types(operation)[len(operation.sources) :]]:
        top = 1 << type.bits - 1
        pool = [0, 1, 2, 7, 8, 31, 32, 33, 63, 64, 255, 256, top - 1, top, top + 1, -2, -1]
        pool += rng.integers(2**63, size=8).tolist()
        bits = [pool[index] % (2 * top) for index in rng.integers(len(pool), size=600)]
        columns.append([each - 2 * (each & top) * (type.kind == "s") for each in bits])
    for row, found in zip(zip(*columns, strict=True), compute(mnemonic, *columns), strict=True):
        if (expected := INTEGER_CASES[mnemonic](*row)) is not None:
            assert found == expected % (1 << operation.result.bits), row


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


def float_cases():
    """Each takes fractions, and gives one that is then rounded to the result's type."""
    for type in ("f16", "f16x2", "bf16", "bf16x2", "f32", "f64"):
        yield from {f"abs.{type}": abs, f"neg.{type}": operator.neg, f"min.{type}": min, f"max.{type}": max}.items()
        yield f"set.ge.{'f32' if type == 'f64' else type}.{type}", lambda a, b: Fraction(a >= b)
    for type in (*FORMATS, "f16x2", "bf16x2", "f32x2"):
        yield from ((f"{name}.rn.{type}", ARITHMETIC[name]) for name in ("add", "sub", "mul"))
        yield f"fma.rn.{type}", lambda a, b, c: a * b + c
    for type in ("f16", "f16x2", "bf16", "bf16x2", "f32"):
        yield f"ex2.approx.{type}", lambda a: 2 ** float(a)
        yield f"tanh.approx.{type}", math.tanh
    for type in ("f32", "f64"):
        yield f"mad.rn.{type}", lambda a, b, c: a * b + c
        yield f"div.rn.{type}", operator.truediv
        yield f"rcp.rn.{type}", lambda a: 1 / a
        yield f"sqrt.rn.{type}", lambda a: math.sqrt(a) if a > 0 else None
        yield f"copysign.{type}", lambda sign, size: math.copysign(size, sign)
    yield from {"sin.approx.f32": math.sin, "cos.approx.f32": math.cos}.items()
    yield "lg2.approx.f32", lambda a: math.log2(a) if a > 0 else None
    yield from ((f"cvt.f64.{type}", Fraction) for type in FORMATS)


FLOAT_CASES = dict(float_cases())


@pytest.mark.parametrize("mnemonic", FLOAT_CASES)
def test_float_instruction(mnemonic):
    operation, rng = find_operation(mnemonic), np.random.default_rng(0)
    source, result = (type.name.removesuffix("x2") for type in (operation.sources[0], operation.result))
    count, width = 1 + operation.result.name.endswith("x2"), int(source[-2:])
    for numbers in rng.uniform(-8, 8, (12, count, len(operation.sources))):
        elements = [[rounded(Fraction(each), source, "rn") for each in half] for half in numbers]
        values = [FLOAT_CASES[mnemonic](*(exact(each, source) for each in half)) for half in elements]
        if None not in values:
            wanted = [rounded(Fraction(each), result, "rn") if each else 0 for each in values]
            operands = [sum(each << width * n for n, each in enumerate(pair)) for pair in zip(*elements, strict=True)]
            assert compute(mnemonic, *zip(operands)) == [sum(each << width * n for n, each in enumerate(wanted))]


ONE, TWO, NAN, NEGATIVE = 0x3F80_0000, 0x4000_0000, 0x7FC0_0000, 0x8000_0000
SPECIAL_CASES = [
    *((f"setp.gt.{type}", (2, 1), 1) for type in (*FORMATS, "f16x2", "bf16x2")),
    *((f"selp.{type}", (2, 1, 0), 1) for type in ("f32", "f64")),
    ("slct.u32.f32", (2, 1, NEGATIVE), 2),
    ("rsqrt.approx.f32", (0x4080_0000,), 0x3F00_0000),
    ("rsqrt.approx.f64", (0x4010 << 48,), 0x3FE0 << 48),
    ("testp.normal.f64", (1,), 0),
    ("cvt.rn.satfinite.e5m2x2.f16x2", (0x7C00_BD80,), 0x7BBE),
    ("cvt.rn.satfinite.e2m1x2.f32", (0x4020_0000, NEGATIVE | 0x4100_0000), 0x4F),
    ("cvt.rn.satfinite.relu.e3m2x2.f32", (NEGATIVE | ONE, NAN), 0x001F),
    ("cvt.rn.f16x2.e4m3x2", (0x7E01,), 0x5F00_1800),
    ("cvt.rn.relu.f16x2.e5m2x2", (0xBC3D,), 0x0000_3D00),
    ("cvt.rn.f16x2.e2m3x2", (0x1F21,), 0x4780_B000),
    ("cvt.rn.f16x2.e3m2x2", (0x1F01,), 0x4F00_2C00),
    ("cvt.rn.f16x2.e2m1x2", (0x79,), 0x4600_B800),
    ("cvt.rp.ue8m0x2.bf16x2", (0x3F81_3F80,), 0x807F),
    ("cvt.rn.bf16x2.ue8m0x2", (0x7F00,), 0x3F80_0040),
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
]


@pytest.mark.parametrize(("mnemonic", "operands", "expected"), SPECIAL_CASES)
def test_float_modifiers_and_special_values(mnemonic, operands, expected):
    assert compute(mnemonic, *zip(operands)) == [expected]


TESTED = [*INTEGER_CASES, *FLOAT_CASES, *(mnemonic for mnemonic, _, _ in SPECIAL_CASES)]


def test_every_instruction_has_a_value_test_for_each_of_its_types():
    tested = {(name, [word for word in rest if word in TYPES][-1]) for name, *rest in (m.split(".") for m in TESTED)}
    assert not {(name, type) for name, types in pure_instructions().items() for type in types} - tested


def awkward(type, rng):
    """Noise, small numbers and the ends of the range, for eight warps."""
    top = 1 << type.bits - 1
    pool = [0, 1, -1, top, top - 1, *rng.integers(-40, 70, 8).tolist(), *rng.integers(2**63, size=24).tolist()]
    pool += [infinity(type.name), infinity(type.name) | top] if type.name in FORMATS else []
    return rng.choice(np.array([constant(each % (2 * top), type) for each in pool]), (8, 32))


def assert_replays(definition, values, warp_shape=(8, 32)):
    with np.errstate(all="ignore"):
        wanted = definition(*(each.reshape(warp_shape) for each in values))
        terms = definition(*(variable(index, each.dtype) for index, each in enumerate(values)))
    for want, term in zip(
        *((each if isinstance(each, list | tuple) else [each]) for each in (wanted, terms)), strict=True
    ):
        want = np.broadcast_to(want, warp_shape).reshape(8, 32)
        found = np.broadcast_to(Replay(values.__getitem__, 32)(term), want.shape)
        assert found.dtype == want.dtype
        assert ((bits_of(found) == bits_of(want)) | (found != found) & (want != want)).all()


@pytest.mark.parametrize("mnemonic", [*TESTED, "add.cc.u32", "sqrt.rz.f64", "div.rm.f32", "rcp.approx.ftz.f64"])
def test_a_record_replays_to_the_same_results(mnemonic):
    operation, rng = find_operation(mnemonic), np.random.default_rng(0)
    values = [awkward(type, rng) for type in source_types(operation)]
    if operation.result.kind == "x":  # whose NaNs are integers to NumPy
        values = [
            (bits_of(each) & constant(0xBFFF_BFFF_BFFF_BFFF, TYPES[f"u{8 * each.itemsize}"])).view(each.dtype)
            for each in values
        ]
    assert_replays(operation.with_predicate or operation.compute, values)


@pytest.mark.parametrize("part", range(0, 16, 8))
def test_compiled_code_gives_the_same_bits(both, kernel, monkeypatch, part):
    """A warp that makes a NaN is handed back, so each has only two lanes."""
    rng, lines, columns = np.random.default_rng(part), [], []
    for mnemonic in list(dict.fromkeys(TESTED))[part::16]:
        operation = find_operation(mnemonic)
        types = [operation.result, *operation.sources]
        names = [f"%x{len(columns) + index}" for index in range(len(types))]
        places = [f"[%rd0+{2048 * (len(columns) + index)}]" for index in range(len(types))]
        columns += [bits_of(awkward(type, rng)).ravel() for type in types]
        for name, type, place in zip(names, types, places, strict=True):
            load = f"ld.u8 %r0, {place}; setp.ne.u32 {name}, %r0, 0;" if type.bits == 1 else "ld.b{} {}, {};"
            lines += [f".reg .{'pred' if type.bits == 1 else f'b{type.bits}'} {name};"]
            lines += [load.format(type.bits, name, place).replace("ld.", "ld.global.")]
        store = f"selp.u32 %r0, 1, 0, {names[0]}; st.global.u32 {places[0]}, %r0;"
        lines += [f"{mnemonic} {', '.join(names)};"]
        lines += [store if types[0].bits == 1 else f"st.global.b{types[0].bits} {places[0]}, {names[0]};"]
    body = "mad.wide.u32 %rd0, %i, 8, %base;" + "\n".join(lines)
    assert isinstance(both(kernel(body), [np.array(columns, np.uint64)], 128, 2, unwritten=False), int)


@pytest.mark.parametrize(
    ("definition", "types"),
    [
        *((each, ["u32"] * 4) for each in warp.SHUFFLES.values()),
        *((each, ["pred"]) for each in warp.VOTES.values()),
        *((each, ["u64"]) for each in warp.MATCHES.values()),
        (warp.reduction(find_operation("min.s32").compute, TYPES["s32"]), ["u32"]),
        (warp.elect, []),
    ],
)
def test_a_warps_record_replays_to_the_same_results(definition, types):
    rng = np.random.default_rng(0)
    present = np.repeat(rng.integers(1, 2**32, (8, 1), np.uint32), 32, axis=1)
    assert_replays(definition, [present, *(awkward(TYPES[type], rng) for type in types)], (1, 8, 32))
