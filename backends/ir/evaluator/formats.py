"""Binary floating-point formats. Numbers of every format are held as float64, which represents them all."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import types
from wavecheck.backends.simt.sparse import Array


@dataclass(frozen=True)
class Format:
    width: int
    precision: int  # bits of the significand, the hidden one included
    storage: type[np.floating]  # whose leading bits these are

    @property
    def max_exponent(self) -> int:
        return (1 << (self.width - self.precision - 1)) - 1

    @property
    def epsilon(self) -> float:
        """One unit in the last place of 1.0."""
        return 2.0 ** (1 - self.precision)

    @property
    def largest(self) -> float:
        return (2 - self.epsilon) * 2.0**self.max_exponent

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.max_exponent)

    @property
    def sign_bit(self) -> int:
        return 1 << (self.width - 1)

    @property
    def quiet_bit(self) -> int:
        return 1 << (self.precision - 2)

    @property
    def infinity_bits(self) -> int:
        return self.sign_bit - 2 * self.quiet_bit

    def decode(self, bits: Array) -> Array:
        """Every NaN comes out quiet, because some loops of `np.fmin` let a signalling one win."""
        if self.width == 16:  # NumPy converts halves one at a time
            return np.asarray(self._all_numbers.take(bits.astype(np.uint16)))
        return self._converted(bits)

    @cached_property
    def _all_numbers(self) -> Array:
        with np.errstate(invalid="ignore"):
            return self._converted(np.arange(1 << self.width, dtype=np.uint64))

    def _converted(self, bits: Array) -> Array:
        size = np.dtype(self.storage).itemsize
        return (bits << (8 * size - self.width)).astype(f"u{size}").view(self.storage).astype(np.float64) * 1.0

    def encode(self, numbers: Array) -> Array:
        """The bits of numbers that the format represents."""
        size = np.dtype(self.storage).itemsize
        return numbers.astype(self.storage).view(f"u{size}").astype(np.uint64) >> (8 * size - self.width)

    def ulp(self, numbers: Array) -> Array:
        """The distance from each number's magnitude to the next one up."""
        exponent = np.frexp(np.clip(np.abs(numbers), self.smallest_normal, self.largest))[1]
        return np.asarray(np.ldexp(1.0, exponent - self.precision))

    def round(self, numbers: Array, to_integer: Callable[[Array], Array] = np.rint) -> Array:
        """Round to nearest even, or as `to_integer` does: np.trunc, np.floor or np.ceil."""
        if self.width == 64:
            return numbers
        if to_integer is np.rint and self.width == 32:
            return numbers.astype(np.float32).astype(np.float64)
        ulp = self.ulp(numbers)
        rounded = to_integer(numbers / ulp) * ulp
        overflows = np.isinf(numbers) | (to_integer(np.copysign(0.75, numbers)) != 0)
        limit = np.where(overflows, np.inf, self.largest)
        return np.where(np.abs(rounded) > self.largest, np.copysign(limit, numbers), rounded)


HALF, BFLOAT = Format(16, 11, np.float16), Format(16, 8, np.float32)
FLOAT, DOUBLE = Format(32, 24, np.float32), Format(64, 53, np.float64)
FORMATS: dict[types.Type, Format] = {types.HALF: HALF, types.BFLOAT: BFLOAT, types.FLOAT: FLOAT, types.DOUBLE: DOUBLE}


def format_of(type: types.Type) -> Format:
    """The format of a float type, or of a vector's elements."""
    if type.scalar not in FORMATS:
        raise Unsupported(f"arithmetic on {type.scalar}")
    return FORMATS[type.scalar]
