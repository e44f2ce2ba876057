"""Float arithmetic against exact fractions, in every type and rounding mode."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wavecheck.backends.simt import floats
from wavecheck.backends.simt.floats import Rounding

TYPES = (np.float16, np.float32, np.float64)
CASES = [(t, r) for t in TYPES for r in Rounding if (t, r) != (np.float64, Rounding.NEAREST_AWAY)]
every_case = pytest.mark.parametrize(("dtype", "rounding"), CASES)


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"):
        yield


def rounded(exact, dtype, rounding):
    info, size = np.finfo(dtype), abs(exact)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, int(info.minexp)) - int(info.nmant))
    outward = rounding == (Rounding.UP if exact > 0 else Rounding.DOWN)
    if rounding == Rounding.NEAREST_EVEN:
        steps, outward = round(size / unit), True
    elif rounding == Rounding.NEAREST_AWAY:
        steps, outward = math.floor(size / unit + Fraction(1, 2)), True
    else:
        steps = (math.ceil if outward else math.floor)(size / unit)
    largest = float(info.max)
    result = float(steps * unit) if steps * unit <= largest else math.inf if outward else largest
    return dtype(result if exact > 0 else -result)


def awkward(dtype, rng, count=300):
    """Finite non-zero values with few mantissa bits set, so that ties happen, across the whole range."""
    info = np.finfo(dtype)
    sparse = 1 + np.ldexp(1.0, -rng.integers(1, info.nmant + 1, (2, count))).sum(0) * rng.integers(0, 2, count)
    mantissa = np.where(rng.random(count) < 0.5, sparse, 1 + rng.random(count))
    anywhere = rng.integers(info.minexp - info.nmant, info.maxexp - 2, count)
    exponent = np.where(rng.random(count) < 0.5, anywhere, rng.integers(-4, 4, count))
    return (np.ldexp(mantissa, exponent) * rng.choice([-1, 1], count)).astype(dtype)


def check(got, exact_values, dtype, rounding):
    zero = dtype(-0.0 if rounding == Rounding.DOWN else 0.0)
    want = np.array([rounded(exact, dtype, rounding) if exact else zero for exact in exact_values], dtype)
    assert got.dtype == dtype
    np.testing.assert_array_equal(floats.to_bits(got), floats.to_bits(want))


@every_case
@settings(max_examples=2)
@given(seed=st.integers(0, 1 << 32))
def test_arithmetic_rounds_once(dtype, rounding, seed):
    rng = np.random.default_rng(seed)
    a, b, c = (awkward(dtype, rng) for _ in range(3))
    cancelling = -(a * b)
    c = np.where(np.isfinite(cancelling) & (cancelling != 0) & (rng.random(c.size) < 0.3), cancelling, c)
    scale = rng.integers(-70, 70, a.size).astype(np.int32)
    rows = [[Fraction(float(value)) for value in row] for row in zip(a, b, c, strict=True)]
    powers = [Fraction(2) ** int(power) for power in scale]
    check(floats.add(a, c, rounding), [x + z for x, _, z in rows], dtype, rounding)
    check(floats.multiply(a, b, rounding), [x * y for x, y, _ in rows], dtype, rounding)
    check(floats.divide(a, b, rounding), [x / y for x, y, _ in rows], dtype, rounding)
    check(floats.fma(a, b, c, rounding), [x * y + z for x, y, z in rows], dtype, rounding)
    scaled = [(x * y + z) * power for (x, y, z), power in zip(rows, powers, strict=True)]
    check(floats.fma(a, b, c, rounding, scale), scaled, dtype, rounding)
    shifted = [row[0] * power for row, power in zip(rows, powers, strict=True)]
    check(floats.scale_by_power_of_two(a, scale, rounding), shifted, dtype, rounding)
    roots = [Fraction(math.isqrt(int(abs(x) * 4**700)), 2**700) for x, _, _ in rows]
    check(floats.square_root(np.abs(a), rounding), roots, dtype, rounding)


@every_case
@settings(max_examples=5)
@given(values=st.lists(st.integers(-(1 << 63), (1 << 63) - 1).filter(bool), min_size=20))
def test_integers_convert_with_one_rounding(dtype, rounding, values):
    values = [*values, (1 << 62) + (1 << 38) + 1, (1 << 63) - 1, 2049]
    check(floats.convert(np.array(values, np.int64), dtype, rounding), map(Fraction, values), dtype, rounding)


@every_case
def test_zeros_and_infinities(dtype, rounding):
    big = np.finfo(dtype).max
    a, b, c = np.array([(0, 1, -0.0), (-0.0, 1, -0.0), (big, big, -np.inf), (np.inf, 0, 1), (0, 5, 3)], dtype).T
    want = np.array([-0.0 if rounding == Rounding.DOWN else 0, -0.0, -np.inf, np.nan, 3], dtype)
    got = floats.fma(a, b, c, rounding)
    np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(np.signbit(got[:2]), np.signbit(want[:2]))


def test_single_fma_avoids_double_rounding():
    a, b, c = (np.array([value], np.float32) for value in (1 + 2.0**-12, 1 + 2.0**-12, 2.0**-80))
    assert floats.fma(a, b, c)[0] == 1 + 2.0**-11 + 2.0**-23
    # The product is just under half of the smallest subnormal, and the float64 sum is an exact tie.
    a, b, c = np.array([[1 + 2.0**-23], [1 - 2.0**-23], [2.0**22 + 1]], np.float32)
    assert floats.fma(np.ldexp(a, -75), np.ldexp(b, -75), np.ldexp(c, -149))[0] == np.ldexp(c, -149)[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_quick_fma_on_large_arrays_matches_the_general_one(dtype):
    rng = np.random.default_rng(0)
    a, b, c = (awkward(dtype, rng, 100_000) for _ in range(3))
    a[::50], c[::75], c[1::3] = 0, -0.0, (a * b * dtype(2.0 ** np.finfo(dtype).nmant))[1::3]
    general = floats.fma(a, b, c, scale=np.zeros(1, np.int32))
    np.testing.assert_array_equal(floats.to_bits(floats.fma(a, b, c)), floats.to_bits(general))


def test_to_integer_saturates():
    values = np.array([np.nan, np.inf, -np.inf, 2.0**63, -1.5, 2.5])
    assert floats.to_integer(values, np.int64).tolist() == [0, 2**63 - 1, -(2**63), 2**63 - 1, -1, 2]
    assert floats.to_integer(values, np.uint32, Rounding.NEAREST_AWAY, nan=7).tolist() == [
        7,
        2**32 - 1,
        0,
        2**32 - 1,
        0,
        3,
    ]
