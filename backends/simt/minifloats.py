"""Floats of 8, 6 and 4 bits: those of the Open Compute Project's specifications, and gfx942's own."""

from enum import Enum, auto
from functools import cache
from typing import NamedTuple

import numpy as np

from wavecheck.backends.simt import floats
from wavecheck.backends.simt.terms import Value, lookup


class Specials(Enum):
    """Which codes are not numbers."""

    NONE = auto()
    IEEE = auto()  # the top exponent is for infinity and the NaNs
    TOP_IS_NAN = auto()
    MINUS_ZERO_IS_NAN = auto()


class Minifloat(NamedTuple):
    bits: int
    fraction_bits: int
    bias: int
    specials: Specials = Specials.NONE

    @property
    def sign(self) -> int:
        return 1 << self.bits - 1

    @property
    def largest(self) -> int:
        """The code of the largest number."""
        return self.sign - 1 - {Specials.IEEE: 1 << self.fraction_bits, Specials.TOP_IS_NAN: 1}.get(self.specials, 0)

    def decode(self, code: Value) -> Value:
        """The low bits of an unsigned value, as a float32."""
        return lookup(_values(self), code & 2 * self.sign - 1)

    def encode(self, value: Value, saturate: bool = False, noise: Value = None) -> Value:
        """A uint32 code. It rounds to nearest even, or adds `noise`, in [0, 1), to the last place and truncates.

        What is too large, infinity too, saturates, or else becomes infinity or NaN in a format that has one.
        """
        size = np.abs(value).astype(np.float64)
        exponent = np.maximum(floats.biased_exponent(size) - 1023, 1 - self.bias)
        steps = np.ldexp(size, self.fraction_bits - exponent)
        steps = np.rint(steps) if noise is None else np.floor(steps + noise)
        exact = steps + ((exponent + self.bias - 1) << self.fraction_bits)
        limit = self.largest + (not saturate and self.specials is not Specials.NONE)
        code = np.where(exact < limit, exact, limit).astype(np.uint32)
        nan = {Specials.MINUS_ZERO_IS_NAN: self.sign, Specials.IEEE: self.sign - 2}.get(self.specials, self.sign - 1)
        negative = np.signbit(value) & (code != 0) if self.specials is Specials.MINUS_ZERO_IS_NAN else np.signbit(value)
        return np.where(np.isnan(value), np.uint32(nan), code) | negative * np.uint32(self.sign)


@cache
def _values(form: Minifloat) -> Value:
    exponent, fraction = np.divmod(np.arange(form.sign), 1 << form.fraction_bits)
    mantissa = fraction / (1 << form.fraction_bits) + (exponent > 0)
    sizes = np.ldexp(mantissa, np.maximum(exponent, 1) - form.bias)
    sizes[form.largest + 1 :] = np.nan
    if form.specials is Specials.IEEE:
        sizes[form.largest + 1] = np.inf
    values = np.concatenate([sizes, -sizes]).astype(np.float32)
    if form.specials is Specials.MINUS_ZERO_IS_NAN:
        values[form.sign] = np.nan
    return values


E4M3 = Minifloat(8, 3, 7, Specials.TOP_IS_NAN)
E5M2 = Minifloat(8, 2, 15, Specials.IEEE)
E4M3_FNUZ = Minifloat(8, 3, 8, Specials.MINUS_ZERO_IS_NAN)
E5M2_FNUZ = Minifloat(8, 2, 16, Specials.MINUS_ZERO_IS_NAN)
E2M3 = Minifloat(6, 3, 1)
E3M2 = Minifloat(6, 2, 3)
E2M1 = Minifloat(4, 1, 1)
