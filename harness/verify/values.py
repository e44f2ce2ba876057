"""Integers and floats of the kinds that break compilers."""

from enum import IntEnum
from functools import cache
from typing import TypeVar

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.types import BFLOAT, DOUBLE, FLOAT, HALF, I16, FloatType, IntType, Type
from wavecheck.backends.simt.arrays import remainder
from wavecheck.backends.simt.sparse import Array
from wavecheck.harness.verify.aims import ValueAims

Number = TypeVar("Number", int, float)


class Style(IntEnum):
    CORE = 0  # the seven values whose pairs matter most
    EDGE = 1  # around each power of two and each limit
    CONSTANT = 2  # the function's own, and their neighbours
    TINY = 3  # 0 to 3
    SMALL = 4  # an index, a count or a shift amount
    SIGNED = 5  # small, of either sign
    SCALED = 6  # random digits at a random magnitude
    RANDOM = 7  # random bits
    SPARSE = 8  # a few bits or runs of bits, which make long carries and ties in rounding
    SUBTLE = 9  # what goes wrong if it is rounded twice, or if only the low bits of a shift amount are looked at


CORES = 7  # a prime, so that 49 samples hold every pair for any two of seven values
CHOICES = CORES * 293  # values of each style
_COLUMNS = np.arange(CHOICES)
FRACTION_BITS = {HALF: 10, BFLOAT: 7, FLOAT: 23, DOUBLE: 52}
_PRECISIONS = [bits + 1 for bits in FRACTION_BITS.values()]
_COMMON_WIDTHS = {8, 16, 24, 32, 64}


def float_bits(type: FloatType, values: Array) -> Array:
    """The bits of some floats that are near the given doubles."""
    with np.errstate(all="ignore"):
        if type == BFLOAT:
            return float_bits(FLOAT, values) >> np.uint64(16)
        return np.asarray(values).astype(f"f{type.bits // 8}").view(f"u{type.bits // 8}").astype(np.uint64)


def float_values(type: FloatType, bits: Array) -> Array:
    if type == BFLOAT:
        return float_values(FLOAT, bits << np.uint64(16))
    with np.errstate(all="ignore"):
        return bits.astype(f"u{type.bits // 8}").view(f"f{type.bits // 8}").astype(np.float64)


def _wrapped(values: list[int], bits: int) -> Array:
    return np.array([value % (1 << bits) for value in values], np.uint64 if bits <= 64 else object)


def _around(bits: Array, width: int) -> Array:
    """The floats themselves, their neighbours, and the negation of them all."""
    near = np.concatenate([bits, bits, bits + np.uint64(1), bits - np.uint64(1)]) & np.uint64((1 << width) - 1)
    return np.concatenate([near, near ^ np.uint64(1 << (width - 1))])


@cache
def _float_edges(type: FloatType) -> Array:
    fraction = FRACTION_BITS[type]
    powers = [2.0**power for power in (-126, -24, -14, 7, 8, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64, 96, 127)]
    halves = [0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 255.0, 65504.0, 65520.0, 2.0 ** (fraction - 1) + 0.5, np.inf, np.nan]
    denormals = np.array([2, 1 << (fraction - 1), 1 << fraction], np.uint64)
    return _around(np.concatenate([float_bits(type, np.array(powers + halves)), denormals]), type.bits)


class Values:
    """Tables of aimed values for one function, and seeded draws from them."""

    def __init__(self, aims: ValueAims, random: np.random.Generator) -> None:
        self.aims, self.random = aims, random
        self._tables: dict[Type, Array] = {}

    def copy(self, random: np.random.Generator) -> "Values":
        other = Values(self.aims, random)
        other._tables = dict(self._tables)
        return other

    def draw(self, type: Type, styles: Array) -> Array:
        """A value in each of the styles."""
        return np.asarray(self.table(type).take(styles * CHOICES + self.random.integers(CHOICES, size=styles.shape)))

    def related(self, type: Type, others: Array) -> Array:
        """Values that are equal, adjacent or opposite to others, or near a multiple. Chance alone seldom gives them."""
        assert isinstance(type, IntType | FloatType)
        choices = [others, others, others, others + 1, others - 1]
        if isinstance(type, FloatType):
            choices += [others ^ 1 << (type.bits - 1)] * 2
        else:
            multiples = others * self.draw(type, self.random.choice([Style.SMALL, Style.SCALED], len(others)))
            choices += [~others + 1, ~others, *[multiples, multiples - 1] * (3 if self.aims.divides else 0)]
        chosen = self.random.integers(len(choices), size=len(others)) * len(others) + np.arange(len(others))
        return np.asarray(np.concatenate(choices).take(chosen) & (1 << type.bits) - 1)

    def table(self, type: Type) -> Array:
        """`[style, choice]`. The CORE row repeats its seven values, at one width after another."""
        if type not in self._tables:
            meant = BFLOAT if type == I16 and self.aims.has_bfloats_as_i16 else type
            if isinstance(meant, FloatType) and meant in FRACTION_BITS:
                rows = self._floats(meant)
            elif isinstance(meant, IntType | FloatType):  # a wider float is only ever moved
                rows = self._integers(meant.bits)
            else:
                raise Unsupported(f"inputs of type {type}")
            self._tables[type] = np.stack([self._filled(rows[style]) for style in Style])
        return self._tables[type]

    def _filled(self, row: Array) -> Array:
        return self.random.choice(row, CHOICES) if len(row) > CHOICES else row[remainder(_COLUMNS, len(row))]

    def _noise(self, bits: int) -> Array:
        if bits <= 64:
            return self.random.integers(1 << bits, size=CHOICES, dtype=np.uint64)
        return np.asarray(self._noise(bits - 64).astype(object) << 64 | self._noise(64).astype(object))

    def _sparse(self, bits: int) -> Array:
        dtype = np.uint64 if bits <= 64 else object
        powers = np.ones((4, CHOICES), dtype) << self.random.integers(bits, size=(4, CHOICES)).astype(dtype)
        is_run = self.random.random(powers.shape) < self.random.choice([0, 0, 0.5, 1], CHOICES)
        terms = (powers - is_run.astype(dtype)) * (self.random.random(powers.shape) < 0.75).astype(dtype)
        return np.asarray(np.bitwise_xor.reduce(terms))

    def _pairs(self, values: list[Number], most: int) -> list[tuple[Number, Number]]:
        count = len(values)
        chosen = self.random.choice(count**2, min(count**2, most), replace=False)
        return [(values[each // count], values[each % count]) for each in chosen.tolist()]

    def _own_integers(self, bits: int) -> list[int]:
        """The function's constants, and the values that one operation with another constant turns into them."""
        constants = list(self.aims.integers) or [0]
        near = [each for value in constants for each in (value, value, value - 1, value + 1, -value, ~value)]
        derived = [
            value - below
            for a, b in self._pairs(constants, 100)
            for value in (a + b, a - b, a ^ b, a * b, *([a << b, (a + 1) << b, a >> b] if 0 < b < bits else []))
            for below in (0, 0, 1)
        ]
        return near * (len(derived) // len(near) + 1) + derived

    def _integers(self, bits: int) -> dict[Style, Array]:
        used = sorted((width for width in self.aims.widths if width < bits), reverse=True)[:4]
        cores = [
            value
            for width in (bits, *used, *[bits] * (len(used) - 1))
            for value in (0, 1, -1, -(1 << (width - 1)), (1 << (width - 1)) - 1, 2, (1 << width) - 1 - (width == bits))
        ]
        edges = [
            value + step
            for width in sorted({bits, *used} | {width for width in _COMMON_WIDTHS if width < bits})
            for value in (width, 1 << width, 1 << (width - 1), -(1 << (width - 1)))
            for step in (-1, 0, 1)
        ]
        noise, mask = self._noise(bits), (1 << bits) - 1
        scaled = self._noise(bits) >> self.random.integers(bits, size=CHOICES).astype(noise.dtype)
        scaled[::3] ^= mask
        sparse = self._sparse(bits)
        sparse[::4] ^= mask
        plain_edges = _wrapped(edges, bits)
        return {
            Style.CORE: _wrapped(cores, bits),
            Style.EDGE: np.concatenate([plain_edges, *self._disguises(bits, plain_edges)]),
            Style.CONSTANT: _wrapped(self._own_integers(bits), bits),
            Style.TINY: _wrapped([0, 1, 2, 3], bits),
            Style.SMALL: _wrapped([*range(8), *range(8), *range(17), *range(0, 66, 3), 31, 32, 64], bits),
            Style.SIGNED: _wrapped([*range(-8, 9), *range(-4, 0)], bits),
            Style.SCALED: scaled,
            Style.RANDOM: noise,
            Style.SPARSE: sparse,
            Style.SUBTLE: self._subtle_integers(bits) if self.aims.has_subtle_inputs else sparse,
        }

    def _disguises(self, bits: int, edges: Array) -> list[Array]:
        """An integer may carry narrower fields, or a float."""
        if bits > 64:
            return []
        count, found = len(edges) // 2, []
        for width in (width for width in (8, 16, 32) if width < bits and bits % width == 0):
            limits = np.array([0, 1, (1 << width) - 1, 1 << (width - 1), (1 << (width - 1)) - 1], np.uint64)
            fields = self.random.choice(limits, (count, bits // width)) << np.arange(0, bits, width, dtype=np.uint64)
            found.append(fields.sum(axis=1))
        for type in (type for type in FRACTION_BITS if type in self.aims.float_types and type.bits == bits):
            found.append(self.random.choice(self.table(type).ravel(), 4 * count))
        return found

    def _floats(self, type: FloatType) -> dict[Style, Array]:
        named = sorted((str(of), bits, of) for of, bits in self.aims.floats if of in FRACTION_BITS)
        own = [float_values(of, np.array([bits], np.uint64))[0] for _, bits, of in named]
        own += [float(value) for value in self.aims.integers if 8 < abs(value) < 1 << 64]
        a, b = np.transpose(self._pairs(own or [1.0], 16))
        constants = np.concatenate([own or [1.0], own, a - b, a / b])
        spread = self.random.choice([4, 4, 12, 70 if type.bits > 16 else 16], CHOICES)
        scaled = self.random.uniform(-2, 2, CHOICES) * 2.0 ** self.random.integers(-spread, spread + 1)
        fraction = np.uint64(FRACTION_BITS[type])
        exponents = np.where(remainder(_COLUMNS, 3), float_bits(type, scaled), self._near_limits(type)) >> fraction
        return {
            Style.CORE: float_bits(type, np.array([0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan])),
            Style.EDGE: _float_edges(type),
            Style.CONSTANT: _around(float_bits(type, constants), type.bits),
            Style.TINY: float_bits(type, np.arange(4.0)),
            Style.SMALL: float_bits(type, np.concatenate([np.arange(33.0), self.random.random(16)])),
            Style.SIGNED: float_bits(type, np.arange(-24, 25) / 4),
            Style.SCALED: float_bits(type, scaled),
            Style.RANDOM: self._noise(type.bits),
            Style.SPARSE: exponents << fraction | self._sparse(FRACTION_BITS[type]),
            Style.SUBTLE: self._subtle_floats(type) if self.aims.has_subtle_inputs else _float_edges(type),
        }

    def _beside_ties(self, bits: int, precisions: list[int], count: int) -> list[int]:
        """Numbers of `bits` digits that are one off halfway between two with fewer."""
        choices = self.random.choice([each for each in precisions if each < bits - 1] or [max(bits - 2, 1)], count)
        heads = self.random.integers(1 << 53, size=count).tolist()
        return [
            ((head % (1 << kept) | 1 << kept - 1) * 2 + 1 << max(bits - kept - 1, 0)) + (-1) ** (head >> 52)
            for head, kept in zip(heads, choices.tolist(), strict=True)
        ]

    def _subtle_integers(self, bits: int) -> Array:
        lengths = {max(bits - 1, 1), bits, min(bits, 31), min(bits, 40)}
        ties = [each for length in sorted(lengths) for each in self._beside_ties(length, _PRECISIONS, 64)]
        highs = self.random.integers(3, max(bits, 4), 256).tolist()
        amounts = [
            1 << high | low % min(bits, 1 << high)
            for high, low in zip(highs, self.random.integers(128, size=256).tolist(), strict=True)
        ]
        return _wrapped([*ties, *(-each for each in ties[::4]), *amounts, *range(min(bits, 64))], bits)

    def _subtle_floats(self, type: FloatType) -> Array:
        """Besides near ties: short and odd factors, whose products are ties, and addends just enough to break those."""
        fraction, count = FRACTION_BITS[type], CHOICES // 4
        scales = self.random.choice([-1.0, 1.0], (4, count)) * 2.0 ** self.random.integers(7, size=(4, count))
        near = np.array(self._beside_ties(fraction + 1, _PRECISIONS, count)) / 2.0**fraction
        near[::4] *= 2.0 ** self.random.integers(-30, -14, len(near[::4]))  # where halves are denormal
        odd = (self.random.integers((1 << fraction) // 3, size=count) | 1 | 1 << fraction) / 2.0**fraction  # below 4/3
        short, tiny = 1.5, 2.0 ** (-24 if type == HALF else -2 * fraction - 30)
        return float_bits(
            type, np.concatenate([near * scales[0], odd * scales[1], short * scales[2], tiny * np.sign(scales[3])])
        )

    def _near_limits(self, type: FloatType) -> Array:
        """Magnitudes at which some format overflows, loses its fraction or turns denormal."""
        limits = self.random.choice([-1074, -1022, -149, -126, -24, -14, 15, 23, 31, 52, 63, 127, 1022], CHOICES)
        signs = self.random.choice([-1.0, 1.0], CHOICES)
        return float_bits(type, np.ldexp(signs, limits + self.random.integers(-2, 2, CHOICES)))
