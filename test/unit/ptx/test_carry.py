"""Carry chains against Python's integers, and PTXPlus's flags against their definitions."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wavecheck.backends.ptx.plus.flags import GUARDS, holds

Z, S, C, OVERFLOW = 1, 2, 4, 8
WORDS = 12  # that each thread reads into registers 0 to 11, and writes back
EDGES = (0, 1, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFF)
SIMULATOR = {"semantics": "gpgpu-sim"}


@pytest.fixture(scope="session")
def on_words(launch):
    """Runs a body on rows of words, a thread each. It is PTXPlus if it names `$r`."""

    def on_words(body, rows, options=None):
        r = "$r" if "$r" in body else "%r"
        data = np.array([[*row, *[0] * (WORDS - len(row))] for row in rows], np.uint32)
        loads = "".join(f"ld.global.u32 {r}{n}, [{r}12+{4 * n}];" for n in range(WORDS))
        stores = "".join(f"st.global.u32 [{r}12+{4 * n}], {r}{n};" for n in range(WORDS))
        text = f""".version {"1.4+" if r == "$r" else "6.0"}
            .target sm_13
            .entry k(.param .u32 data) {{ .reg .b32 {r}<14>; .reg .pred $p<4>; .reg .b64 $d<3>;
            ld.param.u32 {r}12, [data]; mov.u32 {r}13, %ctaid.x; mad.lo.u32 {r}12, {r}13, {4 * WORDS}, {r}12;
            {loads} {body} {stores} }}"""
        launch(text, [data], len(rows), 1, options)
        return data.tolist()

    return on_words


def words(number, count=4):
    return [number >> 32 * n & 0xFFFF_FFFF for n in range(count)]


def number(parts):
    return sum(part << 32 * n for n, part in enumerate(parts))


def chain(form, count):
    """Registers 0 to 3 become their sum with, or difference from, 4 to 7."""
    first, rest = form
    return "".join((rest if n else first).format(a=n, b=n + 4) for n in range(count))


CHAINS = {
    "addp": (("add.u32 $p0|$r{a}, $r{a}, $r{b};", "addp.u32 $p0|$r{a}, $r{a}, $r{b}, $p0;"), 1),
    "signed addp": (("add.s32 $p1|$r{a}, $r{a}, $r{b};", "addp.s32 $p1|$r{a}, $r{a}, $r{b}, $p1;"), 1),
    "addp of the complement": (
        ("add.u32 $p0|$r{a}, $r{a}, -$r{b};", "not.b32 $r8, $r{b}; addp.u32 $p0|$r{a}, $r{a}, $r8, $p0;"),
        -1,
    ),
    "addc": (("add.cc.u32 %r{a}, %r{a}, %r{b};", "addc.cc.u32 %r{a}, %r{a}, %r{b};"), 1),
    "subc": (("sub.cc.s32 %r{a}, %r{a}, %r{b};", "subc.cc.s32 %r{a}, %r{a}, %r{b};"), -1),
}
NUMBERS = st.lists(st.sampled_from(EDGES) | st.integers(0, 2**32 - 1), min_size=4, max_size=4).map(number)


def check_chain(on_words, name, count, pairs):
    form, sign = CHAINS[name]
    rows = on_words(chain(form, count), [words(a) + words(b) for a, b in pairs])
    assert [number(row[:count]) for row in rows] == [(a + sign * b) % 2 ** (32 * count) for a, b in pairs]


@pytest.mark.parametrize("count", [2, 3, 4])
@pytest.mark.parametrize("name", CHAINS)
def test_chains_on_edge_values(on_words, name, count):
    numbers = [number(parts) for parts in itertools.product(EDGES if count == 2 else (0, 1, 0xFFFF_FFFF), repeat=count)]
    check_chain(on_words, name, count, list(itertools.product(numbers, repeat=2)))


@settings(max_examples=40)
@given(st.sampled_from(list(CHAINS)), st.integers(2, 4), st.lists(st.tuples(NUMBERS, NUMBERS), min_size=1, max_size=4))
def test_chains_on_any_values(on_words, name, count, pairs):
    check_chain(on_words, name, count, pairs)


@settings(max_examples=25)
@given(NUMBERS, NUMBERS)
def test_madc_gives_a_whole_product(on_words, a, b):
    body = """mul.lo.u32 %r8, %r0, %r4; mul.hi.u32 %r9, %r0, %r4;
        mad.lo.cc.u32 %r9, %r1, %r4, %r9; madc.hi.u32 %r10, %r1, %r4, 0;
        mad.lo.cc.u32 %r9, %r0, %r5, %r9; madc.hi.cc.u32 %r10, %r0, %r5, %r10; addc.u32 %r11, 0, 0;
        mad.lo.cc.u32 %r10, %r1, %r5, %r10; madc.hi.u32 %r11, %r1, %r5, %r11;"""
    assert number(on_words(body, [words(a) + words(b)])[0][8:]) == a % 2**64 * (b % 2**64)


def test_a_subtraction_sets_the_flag_when_it_borrows_nothing(on_words):
    rows = on_words("sub.cc.u32 %r2, %r0, %r1; addc.u32 %r3, 0, 0;", [(5, 3), (5, 5), (3, 5), (0, 0)])
    assert [row[3] for row in rows] == [1, 1, 0, 1]


def defined_sum(a, b, carry, type, simulated):
    """The result and the condition code."""
    bits, is_signed = int(type[1:]), type[0] == "s"
    top, total = 1 << bits - 1, a + b + carry * (4 if simulated else 1)
    result, overflow = total % (2 * top), a & top == b & top != total & top
    if not simulated:
        return result, Z * (result == 0) | S * (result >= top) | C * (total >> bits) | OVERFLOW * overflow
    zero = Z * (result % (top if is_signed else 2 * top) == 0)
    if bits == 64:
        return result, zero | S * (result >> 31 & 1)
    return result, zero | S * (result >= top) | C * (total >> bits & 1) | OVERFLOW * (overflow and is_signed)


@pytest.mark.parametrize("simulated", [False, True], ids=["hardware", "gpgpu-sim"])
@pytest.mark.parametrize("name", ["add", "addp", "addp.rz"])
@pytest.mark.parametrize("type", [kind + bits for kind in "us" for bits in ("8", "16", "32", "64")])
def test_integer_sums_and_their_flags(on_words, type, name, simulated):
    top = 1 << int(type[1:]) - 1
    values = [0, 1, 3, top - 4, top - 1, top, top + 1, 2 * top - 4, 2 * top - 1]
    cases = list(itertools.product(values, values, (0, C, 15 - C, 15)))
    body = f"""mov.bb64 $d0, {{$r0,$r1}}; mov.bb64 $d1, {{$r2,$r3}}; mov.pred $p2, $r4;
        {name}.{type} $p2|$d2, $d0, $d1{", $p2" * (name != "add")};
        mov.bb64 {{$r0,$r1}}, $d2; mov.u32 $r4, $p2;"""
    rows = on_words(
        body, [[*words(a, 2), *words(b, 2), code] for a, b, code in cases], SIMULATOR if simulated else None
    )
    expected = [defined_sum(a, b, name != "add" and bool(code & C), type, simulated) for a, b, code in cases]
    assert [(number(row[:2]) % (2 * top), row[4]) for row in rows] == expected


@pytest.mark.parametrize("name", ["add", "addp"])
@pytest.mark.parametrize(("type", "dtype"), [("f16", np.float16), ("f32", np.float32), ("ff64", np.float64)])
def test_float_sums_and_their_flags(on_words, name, type, dtype):
    def bits(value):
        return int.from_bytes(dtype(value).tobytes(), "little")

    def add(mode, a, b, options=None):
        x, y = ("{$r0,$r1}", "{$r2,$r3}") if type == "ff64" else ("$r0", "$r2")
        body = (
            f"mov.pred $p0, $r4; {name}{mode}.{type} $p0|{x}, {x}, {y}{', $p0' * (name == 'addp')}; mov.u32 $r4, $p0;"
        )
        (row,) = on_words(body, [[*words(bits(a), 2), *words(bits(b), 2), 15]], options)
        return number(row[:2]), row[4]

    epsilon = float(np.finfo(dtype).eps)
    for options in (None, SIMULATOR):
        assert add("", 1, 0.75 * epsilon, options) == add(".rn", 1, 0.75 * epsilon, options) == (bits(1 + epsilon), 0)
        assert add(".rz", 1, 0.75 * epsilon, options) == (bits(1), 0)
        assert add("", 2, -2, options) == (0, Z)
    assert add(".rz", -1, -0.75 * epsilon) == (bits(-1), S)
    assert add("", -1, -1, SIMULATOR) == (bits(-2), S if type == "f32" else 0)
    assert (add("", np.nan, 1)[1], add("", np.nan, 1, SIMULATOR)[1]) == (Z | S, 0)


@pytest.mark.parametrize(
    ("instruction", "operands", "hardware", "simulator"),
    [
        ("add.u32 $p0|$r0, $r0, -$r1", (5, 0), (5, C), (5, 0)),
        ("sub.u32 $p0|$r0, $r0, $r1", (5, 5), (0, Z | C), (0, Z | C)),
        ("sub.u32 $p0|$r0, $r0, $r1", (1 << 31, 1), (2**31 - 1, C | OVERFLOW), (2**31 - 1, C)),
        ("sub.s32 $p0|$r0, $r0, $r1", (3, 5), (2**32 - 2, S), (2**32 - 2, S)),
        ("add.sat.s32 $p0|$r0, $r0, $r1", (2**31 - 1, 2), (2**31 - 1, OVERFLOW), (2**31 + 1, S | OVERFLOW)),
        ("add.u16 $p0|$r0, $r0.lo, $r0.hi", (0xFFFF_0002,), (1, C), (0x1_0001, C)),
        ("madp.wide.u16 $p0|$r0, $r0.lo, $r0.hi, $r1, $p0", (0x2_0003, 2**32 - 2), (5, C), (5, C)),
        ("madp.wide.u32 $p0|$r0, $r0, $r0, $r1, $p0", (3, 4), (14, 0), (14, 0)),
        ("mad.f32 $p0|$r0, $r0, $r0, $r1", (0x3FC0_0001, 0), (0x4010_0001, 0), (0x4010_0002, 0)),
        ("cvt.s32.f32 $p0|$r0, $r0", (0xBF40_0000,), (2**32 - 1, S), (0, Z)),
        ("mul.wide.u16 $p0|$r0, $r0.lo, $r0.hi", (0x100_0100,), (0x1_0000, 0), (0x1_0000, Z)),
        ("and.b32 $p0|$r0, $r0, $r1", (1 << 31, 2**32 - 1), (1 << 31, S), (1 << 31, S)),
        ("max.s32 $p0|$r0, $r0, $r0", (1 << 31,), (1 << 31, S), (1 << 31, Z | S)),
    ],
)
def test_other_flags(on_words, instruction, operands, hardware, simulator):
    body = f"mov.u32 $r9, {C}; mov.pred $p0, $r9; {instruction}; mov.u32 $r1, $p0;"
    assert [tuple(on_words(body, [operands], options)[0][:2]) for options in (None, SIMULATOR)] == [hardware, simulator]


@pytest.mark.parametrize("code", range(16))
def test_guards_follow_their_formulas(code):
    z, s, c, o = (bool(code & flag) for flag in (Z, S, C, OVERFLOW))
    formulas = {
        "lt": (s and not z) != o, "eq": z and not s, "le": s != (z or o), "gt": not z and s == o, "ne": not z,
        "ge": s == o, "nan": z and s, "of": o, "cf": c, "ab": c and not z, "sf": s, "tr": True, "true": True,
    }  # fmt: skip
    opposites = {
        "geu": "lt", "neu": "eq", "gtu": "le", "leu": "gt", "equ": "ne", "ltu": "ge", "leg": "nan", "nof": "of",
        "ncf": "cf", "ble": "ab", "nsf": "sf", "fl": "tr", "false": "tr",
    }  # fmt: skip
    formulas |= {name: not formulas[other] for name, other in opposites.items()}
    assert {name: bool(holds(name, np.uint64(code))) for name in GUARDS} == formulas
