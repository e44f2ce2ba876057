"""The recording value, and the functions that take it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wavecheck.backends.simt import bits, cross_lane, minifloats
from wavecheck.backends.simt.replay import Replay
from wavecheck.backends.simt.terms import Primitive, variable


def both_ways(function, *values):
    """What a function gives on arrays, once its record has given the same."""
    with np.errstate(all="ignore"):
        direct = function(*values)
        term = function(*(variable(n, value.dtype) for n, value in enumerate(values)))
    np.testing.assert_array_equal(Replay(values.__getitem__, 32)(term), direct, strict=True)
    return direct


@pytest.mark.parametrize("misuse", [bool, np.asarray, np.cumsum, lambda a: a**2, lambda a: a.view(np.uint8)])
def test_what_is_outside_the_vocabulary_is_refused(misuse):
    with pytest.raises(TypeError):
        misuse(variable("a", np.uint32))


@given(st.sampled_from([16, 32, 64]), st.integers(0, 2**64 - 1), st.integers(0, 2**64 - 1), st.integers(0, 64))
def test_bit_manipulation_matches_python(width, a, b, shift):
    a, b = (a >> shift) % 2**width, b % 2**width
    x, y = (np.array([[each]], f"u{width // 8}") for each in (a, b))
    assert both_ways(bits.leading_zeros, x) == width - a.bit_length()
    assert both_ways(bits.trailing_zeros, x) == ((a & -a).bit_length() - 1 if a else width)
    assert both_ways(bits.reverse, x) == int(f"{a:0{width}b}"[::-1], 2)
    assert both_ways(bits.high_product, x, y) == a * b >> width
    x, y = x.view(f"i{width // 8}"), y.view(f"i{width // 8}")
    assert both_ways(bits.high_product, x, y) == x.item() * y.item() >> width


def test_lanes_meet_alike_in_a_record():
    values = np.random.default_rng(0).integers(0, 32, (3, 32), np.uint32)
    assert both_ways(cross_lane.shuffle, values, values)[2, 5] == values[2, values[2, 5]]
    odd = both_ways(lambda a: cross_lane.lane_bit(cross_lane.ballot(a & 1 != 0, 32) >> 1 ^ 1), values)
    assert odd[1, :2].tolist() == [values[1, 1] % 2 == 0, values[1, 2] % 2 == 1]


def test_logic_on_masks_stays_within_a_lane():
    one, other = (cross_lane.ballot(variable(name, bool), 64) for name in "ab")
    assert [each.primitive for each in cross_lane.lane_bit(one & other).operands] == [Primitive.INPUT] * 2


@pytest.mark.parametrize(
    ("name", "smallest", "largest", "overflow"),
    [
        ("E4M3", 2**-9, 448, np.nan),
        ("E5M2", 2**-16, 57344, np.inf),
        ("E4M3_FNUZ", 2**-10, 240, np.nan),
        ("E5M2_FNUZ", 2**-17, 57344, np.nan),
        ("E2M3", 0.125, 7.5, 7.5),
        ("E3M2", 0.0625, 28, 28),
        ("E2M1", 0.5, 6, 6),
    ],
)
def test_minifloats(name, smallest, largest, overflow):
    form = getattr(minifloats, name)
    codes = np.arange(2**form.bits, dtype=np.uint32)[None, :]
    values = both_ways(form.decode, codes)
    assert (values[0, 1], values[np.isfinite(values)].max()) == (smallest, largest)
    assert ((both_ways(form.encode, values) == codes) | np.isnan(values)).all()
    probes = np.array([[smallest * 0.5, smallest * 1.5, smallest * 2.5, largest * 2]], np.float32)
    np.testing.assert_array_equal(form.decode(form.encode(probes)), [[0, 2 * smallest, 2 * smallest, overflow]])
    assert form.decode(form.encode(probes, saturate=True))[0, 3] == largest
