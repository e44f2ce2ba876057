"""Sets of floats: every result that the IR allows an operation to have.

A set is an interval, in the order that puts -0 below +0, and perhaps the NaNs as well. Where the IR
allows one result the interval is a point, so IEEE arithmetic is checked bit for bit.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from operator import or_

import numpy as np

from wavecheck.backends.ir.evaluator.formats import Format
from wavecheck.backends.simt.sparse import Array


def lesser(first: Array, second: Array) -> Array:
    """The minimum, with -0 below +0. A NaN loses."""
    return np.where(first == second, np.where(np.signbit(first), first, second), np.fmin(first, second))


def greater(first: Array, second: Array) -> Array:
    return np.where(first == second, np.where(np.signbit(first), second, first), np.fmax(first, second))


def smear(bits: Array) -> Array:
    """Set every bit below the highest set one."""
    for distance in (1, 2, 4, 8, 16, 32):
        bits = bits | bits >> distance
    return bits


@dataclass(frozen=True, slots=True)
class Interval:
    format: Format
    low: Array  # both ends are NaN where the set holds no number
    high: Array  # the same object as `low` if every interval is known to be a point
    nan: Array  # the set holds the quiet NaNs
    signalling: Array  # and the signalling ones

    @staticmethod
    def point(format: Format, numbers: Array) -> "Interval":
        return Interval(format, numbers, numbers, np.isnan(numbers), np.zeros(numbers.shape, bool))

    @staticmethod
    def from_bits(format: Format, bits: Array, open: Array | None) -> "Interval":
        """The smallest set that holds every float that differs from `bits` only in the `open` bits."""
        if open is None:
            numbers = format.decode(bits)
            nan = np.isnan(numbers)
            return Interval(format, numbers, numbers, nan, nan & (bits & format.quiet_bit == 0))
        least, most = bits & ~open & (format.sign_bit - 1), (bits | open) & (format.sign_bit - 1)
        small = format.decode(least)
        large = np.where(np.isnan(small), np.nan, format.decode(np.minimum(most, format.infinity_bits)))
        low = np.where((bits | open) & format.sign_bit, -large, small)
        high = np.where(bits & ~open & format.sign_bit, -small, large)
        nan = most > format.infinity_bits
        return Interval(format, low, high, nan, nan & (least & format.quiet_bit == 0))

    def to_bits(self) -> tuple[Array, Array | None]:
        """One member, and a mask of the bits in which others may differ from it."""
        format, open = self.format, None
        bits = format.encode(self.low)
        if self.high is not self.low:
            other, magnitude = format.encode(self.high), format.sign_bit - 1
            across_zero = smear((bits | other) & magnitude) | format.sign_bit
            open = np.where((bits ^ other) & format.sign_bit, across_zero, smear(bits ^ other))
        if not self.nan.any():
            return bits, open
        quiet_nan, only_nan = format.infinity_bits | format.quiet_bit, np.isnan(self.low)
        bits = np.where(only_nan, quiet_nan, bits)
        payload = self.signalling * np.uint64(format.quiet_bit) | format.sign_bit | (format.quiet_bit - 1)
        among_nans = (payload | bits ^ quiet_nan) * self.nan
        return bits, among_nans if open is None else among_nans | open * ~only_nan

    def constant(self, number: float) -> "Interval":
        """One number in the same format."""
        return Interval.point(self.format, np.full((1, 1), float(number)))

    @property
    def is_wide(self) -> Array:
        """Where the set holds two numbers, or a number and the NaNs."""
        return np.asarray((self.low < self.high) | self.straddles_zero | (self.nan & ~np.isnan(self.low)))

    @property
    def straddles_zero(self) -> Array:
        return np.asarray(np.signbit(self.low) & ~np.signbit(self.high) & ~np.isnan(self.low))

    @property
    def has_zero(self) -> Array:
        return np.asarray((self.low <= 0) & (self.high >= 0))

    @property
    def has_infinity(self) -> Array:
        return np.asarray(np.isinf(self.low) | np.isinf(self.high))

    @property
    def magnitude(self) -> Array:
        """The largest absolute value."""
        return np.asarray(np.maximum(np.abs(self.low), np.abs(self.high)))

    @property
    def least_magnitude(self) -> Array:
        return np.where(self.has_zero, 0.0, np.minimum(np.abs(self.low), np.abs(self.high)))

    def __neg__(self) -> "Interval":
        low = -self.high
        return replace(self, low=low, high=low if self.low is self.high else -self.low)

    def __abs__(self) -> "Interval":
        high = self.magnitude
        return replace(self, low=high if self.low is self.high else self.least_magnitude, high=high)

    def __or__(self, other: "Interval") -> "Interval":
        low, high = lesser(self.low, other.low), greater(self.high, other.high)
        return Interval(self.format, low, high, self.nan | other.nan, self.signalling | other.signalling)

    def where(self, condition: Array, other: "Interval") -> "Interval":
        """This set where the condition holds, and the other elsewhere."""
        low, high = np.where(condition, self.low, other.low), np.where(condition, self.high, other.high)
        nan, signalling = (
            np.where(condition, self.nan, other.nan),
            np.where(condition, self.signalling, other.signalling),
        )
        return Interval(self.format, low, high, nan, signalling)

    def or_nan(self, condition: Array) -> "Interval":
        return replace(self, nan=self.nan | condition)

    def or_anything(self, condition: Array) -> "Interval":
        if not condition.any():
            return self
        low, high = np.where(condition, -np.inf, self.low), np.where(condition, np.inf, self.high)
        return Interval(self.format, low, high, self.nan | condition, self.signalling | condition)

    def or_flushed(self) -> "Interval":
        """With the zero of the same sign beside any denormal, or any number that one may have been rounded to."""
        tiny = self.format.smallest_normal
        above, below = (self.low > 0) & (self.low <= tiny), (self.high < 0) & (self.high >= -tiny)
        if not (above.any() or below.any()):
            return self
        return replace(self, low=np.where(above, 0.0, self.low), high=np.where(below, -0.0, self.high))

    def or_either_zero(self) -> "Interval":
        return replace(self, low=np.where(self.low == 0, -0.0, self.low), high=np.where(self.high == 0, 0.0, self.high))

    def within_ulps(self, count: float | Array) -> "Interval":
        """With all numbers of the same sign that are at most `count` units in the last place away."""
        format = self.format

        def stretched(end: Array, outward: Array) -> Array:
            size = np.abs(end)
            error = np.ceil(count) * format.ulp(size)
            inward = np.maximum(np.minimum(size, format.largest) - error, 0)
            return np.asarray(np.copysign(format.round(np.where(outward, size + error, inward)), end))

        low, high = stretched(self.low, np.signbit(self.low)), stretched(self.high, ~np.signbit(self.high))
        return replace(self, low=low, high=high)

    def within(self, error: float | Array) -> "Interval":
        """With all numbers that are at most `error` away."""
        low, high = self.format.round(self.low - error, np.floor), self.format.round(self.high + error, np.ceil)
        return replace(self, low=low, high=high).or_either_zero().or_anything(~np.isfinite(error + np.zeros(1)))


def over_corners(format: Format, function: Callable[..., Array], *operands: Interval) -> Interval:
    """The image of the sets under a function that is monotonic in each operand and gives NaN for NaN.

    The function works in float64, and its results are rounded to the format.
    """
    ends = [(each.low,) if each.low is each.high else (each.low, each.high) for each in operands]
    corners = [format.round(function(*corner)) for corner in product(*ends)]
    invalid = reduce(or_, map(np.isnan, corners))
    nan = reduce(or_, (each.nan for each in operands), invalid)
    # LLVM may fold an operation away, and so pass on a signalling NaN that hardware would have quieted.
    signalling = reduce(or_, (each.signalling for each in operands))
    image = Interval(format, reduce(lesser, corners), reduce(greater, corners), nan, signalling)
    if len(corners) == 1:
        return image
    # Next to an invalid corner (0 * inf, inf - inf), the other corners need not bound the results.
    all_numbers = ~reduce(or_, (np.isnan(each.low) for each in operands))
    return image.or_anything(invalid & all_numbers & reduce(or_, (each.low < each.high for each in operands)))


def at_points(format: Format, function: Callable[..., Array], *operands: Interval) -> Interval:
    """The image of the sets under any function, at the price of knowing nothing where one of them is not a point."""
    image = Interval.point(format, format.round(function(*(each.low for each in operands))))
    image = replace(image, signalling=image.nan & reduce(or_, (each.signalling for each in operands)))
    return image.or_anything(reduce(or_, (each.is_wide for each in operands)))
