"""IEEE 754's operations on formulas that hold the bits of a half, a float or a double. All NaNs give one quiet NaN."""

from collections.abc import Sequence
from enum import StrEnum

from wavecheck.backends.smt.formulas import Formula, concat, constant, leading_zeros, opaque, select

EXPONENT_BITS = {16: 5, 32: 8, 64: 11}


class Rounding(StrEnum):
    """By SMT-LIB's names."""

    NEAREST_EVEN = "RNE"
    UP = "RTP"
    DOWN = "RTN"
    TOWARD_ZERO = "RTZ"
    NEAREST_AWAY = "RNA"


def fraction_bits(width: int) -> int:
    return width - 1 - EXPONENT_BITS[width]


def bias(width: int) -> int:
    return (1 << EXPONENT_BITS[width] - 1) - 1


def infinity(width: int) -> int:
    return (1 << EXPONENT_BITS[width]) - 1 << fraction_bits(width)


def quiet_nan(width: int) -> Formula:
    return constant(infinity(width) | 1 << fraction_bits(width) - 1, width)


def power_of_two(exponent: int, width: int) -> Formula:
    """Infinity if it is too large."""
    return constant(min(exponent + bias(width) << fraction_bits(width), infinity(width)), width)


def is_nan(x: Formula) -> Formula:
    return ~x[:-1].below(infinity(x.width) + 1)


def is_infinite(x: Formula) -> Formula:
    return x[:-1].equals(infinity(x.width))


def is_zero(x: Formula) -> Formula:
    return x[:-1].equals(0)


def is_subnormal(x: Formula) -> Formula:
    return x[fraction_bits(x.width) : -1].equals(0) & ~is_zero(x)


def is_signalling(x: Formula) -> Formula:
    return is_nan(x) & ~x[fraction_bits(x.width) - 1]


def with_sign(x: Formula, sign: Formula) -> Formula:
    return concat(x[:-1], sign)


def negated(x: Formula) -> Formula:
    return with_sign(x, ~x[-1])


def magnitude(x: Formula) -> Formula:
    return x[:-1].resized(x.width)


def flushed(x: Formula) -> Formula:
    return select(is_subnormal(x), with_sign(x & 0, x[-1]), x)


def canonical(x: Formula) -> Formula:
    """With all NaNs alike."""
    return select(is_nan(x), quiet_nan(x.width), x)


def equal(a: Formula, b: Formula) -> Formula:
    return ~is_nan(a) & ~is_nan(b) & (a.equals(b) | is_zero(a) & is_zero(b))


def precedes(a: Formula, b: Formula) -> Formula:
    """The order of numbers, with -0 before +0."""
    return select(a[-1], ~b[-1] | b[:-1].below(a[:-1]), ~b[-1] & a[:-1].below(b[:-1]))


def less(a: Formula, b: Formula) -> Formula:
    return ~is_nan(a) & ~is_nan(b) & ~(is_zero(a) & is_zero(b)) & precedes(a, b)


def with_any_nan(result: Formula, payload: Formula) -> Formula:
    """Where the result is a NaN, its sign and its low bits are the payload's."""
    return select(is_nan(result), payload | quiet_nan(result.width), result)


def compute(name: str, *operands: Formula, rounding: Rounding = Rounding.NEAREST_EVEN, width: int = 0) -> Formula:
    """`add`, `mul`, `div`, `fma`, `sqrt` or `round`; or, to another width, `convert`, `from signed`, `from unsigned`,
    or `to signed` and `to unsigned`, whose results are unspecified out of range."""
    plain = list(operands)
    if name in ("add", "mul", "fma"):
        plain[:2] = sorted(plain[:2], key=lambda each: each.sample)
    if rounding is Rounding.NEAREST_EVEN and name == "add":
        return _sum(*plain)
    if rounding is Rounding.NEAREST_EVEN and name == "mul":
        return _product(*plain)
    result = opaque("float", (name, rounding), width or operands[0].width, *plain)
    return result if name.startswith("to") else canonical(result)  # which holds even where the operation is hidden


def _sum(a: Formula, b: Formula) -> Formula:
    """The larger operand is made positive, as compilers move a negation from a sum to its operands."""
    if a is b:
        return scaled(a, constant(1, 32))
    a, b = canonical(a), canonical(b)
    sign = select(a[:-1].below(b[:-1]), b[-1], a[-1])
    size = opaque("float", ("add", Rounding.NEAREST_EVEN), a.width, *(with_sign(x, x[-1] ^ sign) for x in (a, b)))
    return select(is_nan(size), quiet_nan(a.width), with_sign(size, select(is_zero(size), a[-1] & b[-1], sign)))


def _product(a: Formula, b: Formula) -> Formula:
    """Compilers move signs about, and turn products with a power of two into sums and scalings."""
    for one, two in ((a, b), (b, a)):
        if choices := two.choices():
            return select(choices[0], _product(one, choices[1]), _product(one, choices[2]))
    sizes = sorted((magnitude(a), magnitude(b)), key=lambda each: each.sample)
    size = opaque("float", ("mul", Rounding.NEAREST_EVEN), a.width, *sizes)
    for one, two in (sizes, sizes[::-1]):
        field, fraction = divmod(two.value or 0, 1 << fraction_bits(a.width))
        if not fraction and 0 < field < (1 << EXPONENT_BITS[a.width]) - 1:
            size = scaled(one, constant(field - bias(a.width), 32))
    return select(is_nan(size), quiet_nan(a.width), with_sign(size, canonical(a)[-1] ^ canonical(b)[-1]))


def normal_operands(name: str, operands: Sequence[Formula]) -> list[Formula]:
    """Operands that give the same result, and are the same for more uses of the operation."""
    if "from" in name:
        return list(operands)
    if name == "fma":
        a, b, c = operands
        low, high = in_order(canonical(magnitude(a)), canonical(magnitude(b)))
        return [low, canonical(with_sign(high, a[-1] ^ b[-1])), canonical(c)]
    plain = list(map(canonical, operands))
    return in_order(*plain) if name in ("add", "mul") else plain


def in_order(a: Formula, b: Formula) -> list[Formula]:
    return [select(a.below(b), a, b), select(a.below(b), b, a)]


def to_integer(x: Formula, width: int, *, signed: bool) -> tuple[Formula, Formula]:
    """Toward zero, saturating, and 0 for a NaN. Also whether the result is exact but for the fraction."""
    whole = compute("round", x, rounding=Rounding.TOWARD_ZERO)
    limit = power_of_two(width - signed, x.width)
    too_low = less(whole, negated(limit) if signed else constant(0, x.width)) | is_infinite(x) & x[-1]
    fits = less(whole, limit) & ~too_low
    lowest, highest = (-1 << width - 1, ~(-1 << width - 1)) if signed else (0, -1)
    saturated = select(is_nan(x), constant(0, width), select(x[-1], constant(lowest, width), highest))
    exact = compute("to signed" if signed else "to unsigned", x, rounding=Rounding.TOWARD_ZERO, width=width)
    return select(fits, exact, saturated), fits


def unpacked(x: Formula) -> tuple[Formula, Formula]:
    """Of a finite number that is not zero: the significand with its leading one, and the biased exponent in 16 bits."""
    fraction, field = x[: fraction_bits(x.width)], x[fraction_bits(x.width) : -1]
    significand = concat(fraction, field.nonzero)
    shift = leading_zeros(significand)
    return significand << shift, select(field.nonzero, field.resized(16), -shift.resized(16) + 1)


def scaled(x: Formula, exponent: Formula) -> Formula:
    """`x * 2**exponent`, rounded to nearest even."""
    limit = 4 << EXPONENT_BITS[x.width]
    exponent = exponent.resized(max(exponent.width, 32), signed=True)
    if choices := exponent.choices():
        return select(choices[0], scaled(x, choices[1]), scaled(x, choices[2]))
    exponent = select(exponent.below(limit, signed=True), exponent, limit)
    exponent = select(exponent.below(-limit, signed=True), constant(-limit, exponent.width), exponent)
    significand, field = unpacked(x)
    field += exponent[:16]
    precision, top = significand.width, (1 << EXPONENT_BITS[x.width]) - 1
    lost = select(field.below(-precision, signed=True), constant(precision + 1, 16), -field + 1)
    both = concat(constant(0, precision + 1), significand) >> lost.resized(2 * precision + 1)
    kept, half, rest = both[precision + 1 :], both[precision], both[:precision]
    subnormal = (kept + (half & (rest.nonzero | kept[0])).resized(precision)).resized(x.width - 1)
    size = select(field.below(1, signed=True), subnormal, concat(significand[:-1], field[: top.bit_length()]))
    size = select(field.below(top, signed=True), size, infinity(x.width))
    return select(is_nan(x), quiet_nan(x.width), select(is_zero(x) | is_infinite(x), x, concat(size, x[-1])))
