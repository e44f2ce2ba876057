"""Formulas simplify as they are built. The solver, given values for the unknowns, must agree with plain arithmetic."""

import operator
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wavecheck.backends.amdgpu.machine.alu import OPERATIONS
from wavecheck.backends.amdgpu.machine.alu.registry import FloatMode
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.simt.one_lane import Wave
from wavecheck.backends.simt.terms import variable
from wavecheck.backends.smt import floats, formulas
from wavecheck.backends.smt.formulas import TRUE, concat, constant, opaque, select, unknown
from wavecheck.backends.smt.goals import Goals
from wavecheck.backends.smt.lanes import Lanes
from wavecheck.backends.smt.premises import Premises
from wavecheck.backends.smt.solver import Solver

ONES = 0xFFFF
words = st.sampled_from([0, 1, 4, 8, 15, 16, 0xFF, 0xFF0, 0xFF00, 0x8000, ONES]) | st.integers(0, ONES)


def signed(x):
    return x - (x >> 15 << 16)


# On formulas, and on numbers.
STEPS = [
    *((each, each) for each in (operator.and_, operator.or_, operator.xor, operator.add, operator.sub, operator.mul)),
    (operator.lshift, lambda a, b: a << min(b, 16)),
    (operator.rshift, operator.rshift),
    (lambda a, b: a.shifted_with_sign(b), lambda a, b: signed(a) >> b),
    (lambda a, b: concat(a[8:], b[:8]), lambda a, b: a >> 8 | b << 8),
    (lambda a, b: ~a[3:9].resized(16, signed=True), lambda a, b: ~(signed(a << 7 & ONES) >> 10)),
    (lambda a, b: select(a.equals(b), a + 3, b), lambda a, b: a + 3 if a == b else b),
    (lambda a, b: select(a.below(b, signed=True), a, 7), lambda a, b: a if signed(a) < signed(b) else 7),
    (lambda a, b: a * select(b[0], constant(-1, 16), 6), lambda a, b: a * (-1 if b & 1 else 6)),
    (lambda a, b: a * concat(constant(2, 15), b[3]), lambda a, b: a * (2 | b >> 3 << 15)),
    (lambda a, b: formulas.population(a), lambda a, b: a.bit_count()),
    (lambda a, b: formulas.leading_zeros(a), lambda a, b: 16 - a.bit_length()),
]


def value_of(formula, known):
    return Solver().example(*(each.equals(value) for each, value in known.items()), shown=[formula])[formula]


@settings(max_examples=150)
@given(st.lists(words, min_size=4, max_size=4), st.lists(st.tuples(st.sampled_from(STEPS), *[st.integers(0, 9)] * 2)))
def test_simplification_keeps_the_value(numbers, program):
    built = [unknown("x", 16), unknown("y", 16), constant(numbers[2], 16), constant(numbers[3], 16)]
    known, numbers = dict(zip(built[:2], numbers[:2], strict=True)), list(numbers)
    for (on_formulas, on_numbers), left, right in program:
        left, right = -1 - left % len(built), -1 - right % len(built)
        built.append(on_formulas(built[left], built[right]))
        numbers.append(on_numbers(numbers[left], numbers[right]) & ONES)
    assert value_of(concat(*built), known) == sum(each << 16 * index for index, each in enumerate(numbers))


@settings(max_examples=40)
@given(st.sampled_from([64, 96, 128]), st.integers(-(2**127), 2**127), st.integers(-(2**127), 2**127))
def test_a_product_by_words_is_the_product(width, a, b):
    x, y = unknown("x", width), unknown("y", width)
    assert value_of(x * y, {x: a, y: b}) == value_of(x * b, {x: a}) == a * b % 2**width


@settings(max_examples=300)
@given(st.sampled_from([16, 32, 64]), st.data())
def test_scaling_rounds_once(width, data):
    x, reach = np.array(data.draw(st.floats(width=width, allow_nan=False)), f"f{width // 8}"), floats.bias(width)
    near_the_bottom = st.integers(-width, 2).map(lambda more: more - reach - int(np.frexp(x)[1]))
    exponent = data.draw(near_the_bottom | st.integers(-3 * reach, 3 * reach) | st.sampled_from([-(2**31), 2**31 - 1]))
    with np.errstate(all="ignore"):
        expected = np.ldexp(x.astype(np.float64), np.clip(exponent, -5000, 5000)).astype(x.dtype)
    bits, expected = (int(each.view(f"u{width // 8}")) for each in (x, expected))
    assert floats.scaled(constant(bits, width), constant(exponent, 32)).value == expected


@pytest.mark.parametrize("factor", [0x4000, 0xB800, 0x0400, 0x8000, 0x7C00, 0xC200, None])
def test_the_normal_form_of_a_product_is_exact(factor):
    x, y = unknown("x", 16), concat(constant(0, 10), unknown("y", 6)) if factor is None else constant(factor, 16)
    plain = opaque("float", ("mul", floats.Rounding.NEAREST_EVEN), 16, x, y)
    assert Solver().example(~floats.compute("mul", x, y).equals(plain)) is None


def test_one_wrong_goal_among_many_of_its_shape_is_not_proved():
    a, b, c = (unknown(name, 8) for name in "abc")
    goals = Goals(Premises(Solver()))
    assert goals.unproved([((x ^ y) ^ y).equals(x) for x, y in ((a, b), (b, c))]) is TRUE
    assert goals.unproved([((a ^ b) ^ c).equals(a)]) is not TRUE


def test_operations_are_merged_only_if_their_operands_are_always_equal():
    x, y = unknown("x", 16), unknown("y", 16)
    goals, product = Goals(Premises(Solver())), floats.compute("fma", x, y, x)
    assert goals.unproved([floats.compute("fma", floats.negated(y), floats.negated(x), x).equals(product)]) is TRUE
    assert goals.unproved([floats.compute("fma", x, select(y.equals(0x3C01), x, y), x).equals(product)]) is not TRUE


EDGES = [0, 1, 0x8000_0000, 0x3F80_0000, 0xC049_0FDB, 0x7F80_0000, 0x4F00_0000, 0x0040_0001, 0xFFFF_FFFD, 0x3C00_7BFF]
NAMES = "v_bfe_i32 v_mul_hi_i32 v_ffbh_u32 v_bcnt_u32_b32 v_perm_b32 v_sub_f32 v_mul_f32 v_fma_f32 v_floor_f32"
NAMES += " v_ldexp_f32 v_cvt_i32_f32 v_cvt_u32_f32 v_cvt_f32_i32 v_cvt_f16_f32 v_cvt_f64_f32 v_max_f32 v_cmp_le_f32"


@pytest.mark.parametrize("name", NAMES.split())
@settings(max_examples=6)
@given(st.lists(st.sampled_from(EDGES), min_size=3, max_size=3))
def test_a_definition_means_the_same_to_the_solver(name, numbers):
    definition = OPERATIONS[name]
    function = definition.usual or partial(definition.function, **dict.fromkeys(definition.context, FloatMode()))
    types = [each.dtype for each in definition.sources]
    known = {unknown(f"source {index}", 32): number for index, number in enumerate(numbers[: len(types)])}
    with np.errstate(all="ignore"):
        expected = function(*(np.array([[x]], np.uint32).view(t) for x, t in zip(known.values(), types, strict=True)))
        term = function(*(variable(x, np.uint32).view(t) for x, t in zip(known, types, strict=True)))
    actual = np.array(
        value_of(Wave(Lanes(64, constant(0, 32), Premises(Solver()))).own(term), known), f"u{expected.itemsize}"
    )
    assert actual.tobytes() == expected.tobytes() or (np.isnan(expected) and np.isnan(actual.view(expected.dtype)))


def test_the_budget_is_counted_in_steps():
    x, y = unknown("x", 24), unknown("y", 24)
    solver = Solver()
    solver.steps = 5000
    with pytest.raises(Unsupported, match="budget"):
        solver.can_hold(~((x & y) * (x | y) + (x & ~y) * (~x & y)).equals(x * y))
    assert solver.steps == 0


def test_a_sample_does_not_depend_on_what_an_earlier_proof_left_alive():
    """Samples order operands, and so decide how many steps the solver takes."""
    earlier = unknown("argument", 64, sample_mask=0xF000)
    assert unknown("argument", 64, sample_mask=0x3F).sample < 0x40 < earlier.sample
