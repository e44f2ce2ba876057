"""Legacy arithmetic, cube maps, and conversions that pack their results. Approximations have no formulas."""

from functools import partial

from wavecheck.backends.ir.symbolic.floats import extreme, float_operand, float_result, floating, split_exponent
from wavecheck.backends.ir.symbolic.thread import SEMANTICS, Semantics, Thread, on_bits, operation
from wavecheck.backends.ir.symbolic.values import Element, Value, chosen
from wavecheck.backends.smt import floats as ieee
from wavecheck.backends.smt.floats import Rounding, compute, is_nan, is_zero, less, magnitude, negated
from wavecheck.backends.smt.formulas import TRUE, Formula, any_of, bytes_of, concat, constant, select


def _legacy_factors(thread: Thread, a: Formula, b: Formula) -> tuple[Formula, Formula]:
    """A zero factor gives a zero product, even beside infinity or NaN. Its sign is not always kept."""
    thread.doubt(has_zero := is_zero(a) | is_zero(b))
    return select(has_zero, a & 0, a), select(has_zero, b & 0, b)


def _flushing_multiply_add(thread: Thread, *operands: Formula) -> Formula:
    thread.doubt(TRUE)
    a, b, c = map(ieee.flushed, operands)
    return ieee.flushed(compute("add", ieee.flushed(compute("mul", a, b)), c))


def _median(thread: Thread, a: Formula, b: Formula, c: Formula) -> Formula:
    least, most = partial(extreme, True, False, thread), partial(extreme, False, False, thread)
    return most(least(a, b), least(most(a, b), c))


def _open_with_nan(plain: Semantics, thread: Thread, *values: Value) -> Value:
    """The result then depends on the mode and on the order of the operands, which LLVM does not keep."""
    (result,) = plain(thread, *values)
    return [chosen(any_of(is_nan(x.bits) for (x,) in values), Element.undefined(thread.width), result)]


def _fraction(thread: Thread, x: Formula) -> Formula:
    fraction = compute("add", x, negated(compute("round", x, rounding=Rounding.DOWN)))
    below_one = ieee.power_of_two(0, x.width) - 1
    return select(less(below_one, fraction), below_one, fraction)


def _cube(part: str, thread: Thread, x: Formula, y: Formula, z: Formula) -> Formula:
    """The face that a direction points at, twice its major coordinate, and the other two as that face lays them out."""

    def at_least(one: Formula, other: Formula) -> Formula:
        return less(magnitude(other), magnitude(one)) | ieee.equal(magnitude(one), magnitude(other))

    def flipped(major: Formula, minor: Formula) -> Formula:
        return select(less(major, major & 0), negated(minor), minor)

    def face(axis: int, major: Formula) -> Formula:
        return compute("from unsigned", less(major, major & 0).resized(32) + 2 * axis)

    thread.doubt(any_of(is_nan(each) | is_zero(each) for each in (x, y, z)))
    if_x, if_y, if_z = {
        "id": (face(0, x), face(1, y), face(2, z)),
        "ma": (compute("add", each, each) for each in (x, y, z)),
        "sc": (flipped(x, negated(z)), x, flipped(z, x)),
        "tc": (negated(y), flipped(y, z), negated(y)),
    }[part]
    return select(at_least(z, x) & at_least(z, y), if_z, select(at_least(y, x), if_y, if_x))


def _exponent(thread: Thread, x: Formula) -> Formula:
    thread.doubt(is_nan(x) | ieee.is_infinite(x))
    return split_exponent(x)[1].resized(thread.width, signed=True)


def _with_byte(thread: Thread, x: Formula, index: Formula, word: Formula) -> Formula:
    """The manuals do not say how it rounds."""
    thread.doubt(TRUE)
    byte = ieee.to_integer(compute("round", x), 8, signed=False)[0]
    return concat(*(select(index[:2].equals(at), byte, old) for at, old in enumerate(bytes_of(word))))


floating("amdgcn.fmul.legacy", lambda thread, a, b: compute("mul", *_legacy_factors(thread, a, b)))
floating("amdgcn.fma.legacy", lambda thread, a, b, c: compute("fma", *_legacy_factors(thread, a, b), c))
floating("amdgcn.fmad.ftz", _flushing_multiply_add)
floating("amdgcn.fmed3", _median)
operation("amdgcn.fmed3")(partial(_open_with_nan, SEMANTICS["amdgcn.fmed3"]))
floating("amdgcn.fract", _fraction)
floating("amdgcn.frexp.mant", lambda thread, x: split_exponent(x)[0])
floating("amdgcn.frexp.exp", _exponent)
floating("amdgcn.cvt.pk.u8.f32", _with_byte, integers=2)
for _part in ("id", "ma", "sc", "tc"):
    floating(f"amdgcn.cube{_part}", partial(_cube, _part))
on_bits(
    "amdgcn.cvt.off.f32.i4",
    lambda x: ieee.scaled(compute("from signed", x[:4].resized(32, signed=True)), constant(-4, 32)),
)


@operation("amdgcn.cvt.pkrtz")
def pack_halves(thread: Thread, low: Value, high: Value) -> Value:
    def narrowed(x: Element) -> Element:
        half = compute("convert", float_operand(thread, x), rounding=Rounding.TOWARD_ZERO, width=16)
        return float_result(thread, half).poisoned(x.poison)

    return [narrowed(*low), narrowed(*high)]


def _pack_normalized(signed: bool, thread: Thread, low: Value, high: Value) -> Value:
    """The product may also be rounded to a float first."""
    thread.doubt(TRUE)
    one, largest = ieee.power_of_two(0, 64), compute("from unsigned", constant(0xFFFF >> signed, 32), width=64)

    def normalized(element: Element) -> Element:
        x = compute("convert", float_operand(thread, element), width=64)
        x = select(less(one, x), one, select(less(x, negated(one)), negated(one), x))
        whole = compute("round", compute("mul", x, largest))
        return Element.of(ieee.to_integer(whole, 16, signed=signed)[0], element.poison)

    return [normalized(*low), normalized(*high)]


operation("amdgcn.cvt.pknorm.i16")(partial(_pack_normalized, True))
operation("amdgcn.cvt.pknorm.u16")(partial(_pack_normalized, False))
