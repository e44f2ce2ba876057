"""Integer operations at any width, against Python's integers."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

WIDTHS = (1, 7, 32, 63, 64, 65, 128)
POISON = None


def signed(number, width):
    return number - (number >> (width - 1) << width)


def numbers(width):
    edges = [0, 1, 2, width - 1, width, -1, -2, 1 << (width - 1), (1 << (width - 1)) - 1, 1 << (width // 2)]
    return (st.sampled_from(edges) | st.integers(0, (1 << width) - 1)).map(lambda number: number % (1 << width))


def within(number, low, high):
    return number if low <= number < high else POISON


def clamp(number, low, high):
    return min(max(number, low), high - 1)


def signed_division(a, b, half, remainder):
    if b == 0:
        return "division by zero"
    if (a, b) == (-half, -1):
        return "signed division overflows"
    quotient = abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)
    return a - quotient * b if remainder else quotient


# Of: the operands unsigned, the operands signed, the width, and half of 2**width.
BINARY = {
    "add": lambda a, b, x, y, w, h: a + b,
    "add nuw": lambda a, b, x, y, w, h: within(a + b, 0, 2 * h),
    "sub nsw": lambda a, b, x, y, w, h: within(x - y, -h, h),
    "mul": lambda a, b, x, y, w, h: a * b,
    "mul nsw": lambda a, b, x, y, w, h: within(x * y, -h, h),
    "mul nuw": lambda a, b, x, y, w, h: within(a * b, 0, 2 * h),
    "udiv exact": lambda a, b, x, y, w, h: (POISON if a % b else a // b) if b else "division by zero",
    "urem": lambda a, b, x, y, w, h: a % b if b else "division by zero",
    "sdiv": lambda a, b, x, y, w, h: signed_division(x, y, h, remainder=False),
    "srem": lambda a, b, x, y, w, h: signed_division(x, y, h, remainder=True),
    "shl": lambda a, b, x, y, w, h: a << b if b < w else POISON,
    "shl nsw": lambda a, b, x, y, w, h: within(x << b, -h, h) if b < w else POISON,
    "lshr exact": lambda a, b, x, y, w, h: a >> b if b < w and a >> b << b == a else POISON,
    "ashr": lambda a, b, x, y, w, h: x >> b if b < w else POISON,
    "or disjoint": lambda a, b, x, y, w, h: POISON if a & b else a | b,
    "@smin": lambda a, b, x, y, w, h: min(x, y),
    "@umax": lambda a, b, x, y, w, h: max(a, b),
    "@sadd.sat": lambda a, b, x, y, w, h: clamp(x + y, -h, h),
    "@usub.sat": lambda a, b, x, y, w, h: clamp(a - b, 0, 2 * h),
    "@sshl.sat": lambda a, b, x, y, w, h: clamp(x << b, -h, h) if b < w else POISON,
}
UNARY = {
    ("ctpop",): lambda a, x, w: a.bit_count(),
    ("ctlz", "i1 false"): lambda a, x, w: w - a.bit_length(),
    ("cttz", "i1 false"): lambda a, x, w: (a & -a).bit_length() - 1 if a else w,
    ("cttz", "i1 true"): lambda a, x, w: (a & -a).bit_length() - 1 if a else POISON,
    ("abs", "i1 false"): lambda a, x, w: abs(x),
    ("bitreverse",): lambda a, x, w: int(f"{a:0{w}b}"[::-1], 2),
}


def wrapped(result, width):
    return result % (1 << width) if isinstance(result, int) else result


def draw_rows(data, width, columns):
    return data.draw(st.lists(st.tuples(*[numbers(width)] * columns), min_size=12, max_size=12))


@pytest.mark.parametrize("width", WIDTHS)
@settings(max_examples=8)
@given(data=st.data())
def test_binary_operations(ir, width, data):
    rows, type = draw_rows(data, width, 2), f"i{width}"
    for name, model in BINARY.items():
        text = ir.function(type, [type, type], f"%r = {name} {type} %a, %b")
        text = ir.intrinsic(name[1:], type, type, type) if name[0] == "@" else text
        wanted = [model(a, b, signed(a, width), signed(b, width), width, 1 << (width - 1)) for a, b in rows]
        assert ir.answers(text, *map(list, zip(*rows, strict=True))) == [wrapped(each, width) for each in wanted], name


@pytest.mark.parametrize("width", WIDTHS)
@settings(max_examples=8)
@given(data=st.data())
def test_bit_operations(ir, width, data):
    rows, type = draw_rows(data, width, 3), f"i{width}"
    first, second, third = map(list, zip(*rows, strict=True))
    for (name, *flag), model in UNARY.items():
        wanted = [wrapped(model(a, signed(a, width), width), width) for a in first]
        assert ir.answers(ir.intrinsic(name, type, type, *flag), first) == wanted, name
    wanted = [wrapped((a << width | b) << c % width >> width, width) for a, b, c in rows]
    assert ir.answers(ir.intrinsic("fshl", type, type, type, type), first, second, third) == wanted
    overflows = [
        within(signed(a, width) * signed(b, width), -(1 << width - 1), 1 << width - 1) is None for a, b, _ in rows
    ]
    text = ir.intrinsic("smul.with.overflow", f"{{ {type}, i1 }}", type, type)
    assert ir.answers(text, first, second, leaf=1) == overflows


@pytest.mark.parametrize(("count", "width"), [(4, 8), (3, 7), (9, 1), (2, 65), (3, 32)])
@given(data=st.data())
@settings(max_examples=10)
def test_a_vector_is_cast_lowest_element_first(ir, count, width, data):
    elements = data.draw(st.tuples(*[numbers(width)] * count))
    vector, whole = f"<{count} x i{width}>", f"i{count * width}"
    text = ir.function(whole, [vector], f"%r = bitcast {vector} %a to {whole}")
    wanted = sum(element << width * index for index, element in enumerate(elements))
    assert ir.answers(text, tuple([element] for element in elements)) == [wanted]


@pytest.mark.parametrize(
    ("lines", "pinned"),
    [
        (["%r = and i8 undef, 15"], 0xF0),
        (["%u = shl i8 undef, 4", "%r = add i8 %u, %a"], 0x0F),
        (["%r = and i8 poison, 0"], 0),
        (["%u = freeze i8 poison", "%r = and i8 %u, 0"], 0xFF),
        (["%r = select i1 true, i8 %a, i8 poison"], 0xFF),
        (["%r = select i1 undef, i8 4, i8 5"], 0xFE),
        (["%v = insertelement <2 x i4> <i4 1, i4 undef>, i4 2, i32 0", "%r = bitcast <2 x i4> %v to i8"], 0x0F),
        (["%v = insertelement <2 x i4> poison, i4 2, i32 0", "%r = bitcast <2 x i4> %v to i8"], 0),
    ],
)
def test_undef_opens_bits_and_poison_opens_values(ir, lines, pinned):
    assert ir.run(ir.function("i8", ["i8"], *lines), [3]).returned[0].pinned == [pinned]
