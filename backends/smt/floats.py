"""IEEE 754's operations on formulas that hold the bits of a half, a float or a double. All NaNs give one quiet NaN."""

from enum import StrEnum

from wavecheck.backends.smt.formulas import Formula, concat, constant, opaque, select

EXPONENT_BITS = {16: 5, 32: 8, 64: 11, 128: 15}


class Rounding(StrEnum):
    """By SMT-LIB's names."""

    NEAREST_EVEN = "RNE"
    UP = "RTP"
    DOWN = "RTN"
    TOWARD_ZERO = "RTZ"
    NEAREST_AWAY = "RNA"


def fraction_bits(width: int) -> int:
    return width - 1 - EXPONENT_BITS[width]


def infinity(width: int) -> int:
    return (1 << EXPONENT_BITS[width]) - 1 << fraction_bits(width)


def quiet_nan(width: int) -> Formula:
    return constant(infinity(width) | 1 << fraction_bits(width) - 1, width)


def power_of_two(exponent: int, width: int) -> Formula:
    """Infinity if it is too large."""
    biased = exponent + (1 << EXPONENT_BITS[width] - 1) - 1
    return constant(min(biased << fraction_bits(width), infinity(width)), width)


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


def equal(a: Formula, b: Formula) -> Formula:
    return ~is_nan(a) & ~is_nan(b) & (a.equals(b) | is_zero(a) & is_zero(b))


def precedes(a: Formula, b: Formula) -> Formula:
    """The order of numbers, with -0 before +0."""
    return select(a[-1], ~b[-1] | b[:-1].below(a[:-1]), ~b[-1] & a[:-1].below(b[:-1]))


def less(a: Formula, b: Formula) -> Formula:
    return ~is_nan(a) & ~is_nan(b) & ~(is_zero(a) & is_zero(b)) & precedes(a, b)


def with_any_nan(result: Formula, payload: Formula) -> Formula:
    """Where the result is a NaN, its sign and its low bits are the payload's."""
    return opaque("any nan", None, result.width, result, payload | quiet_nan(result.width))


def compute(name: str, *operands: Formula, rounding: Rounding = Rounding.NEAREST_EVEN, width: int = 0) -> Formula:
    """`add`, `mul`, `div`, `fma`, `sqrt` or `round`; or, to another width, `convert`, `from signed`, `from unsigned`,
    or `to signed` and `to unsigned`, whose results are unspecified out of range."""
    plain = [each.operands[0] if each.operation == "any nan" and "from" not in name else each for each in operands]
    if name in ("add", "mul", "fma"):
        plain[:2] = sorted(plain[:2], key=lambda each: each.sample)
    return opaque("float", (name, rounding), width or operands[0].width, *plain)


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


def scaled(x: Formula, exponent: Formula, rounding: Rounding = Rounding.NEAREST_EVEN) -> Formula:
    """`x * 2**exponent`. The product is exact in the next format up, or the one after that for a half."""
    wide = max(2 * x.width, 64)
    limit, exponent = 2 << EXPONENT_BITS[x.width], exponent.resized(max(exponent.width, 32), signed=True)
    exponent = select(exponent.below(limit, signed=True), exponent, limit)
    exponent = select(~exponent.below(-limit, signed=True), exponent, -limit)
    factor = (exponent.resized(wide, signed=True) << fraction_bits(wide)) + power_of_two(0, wide)
    return compute(
        "convert", compute("mul", compute("convert", x, width=wide), factor), rounding=rounding, width=x.width
    )
