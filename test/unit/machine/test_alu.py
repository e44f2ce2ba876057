"""ALU semantics, called directly."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wavecheck.backends.amdgpu.machine.alu import FloatMode
from wavecheck.backends.amdgpu.machine.alu.registry import OPERATIONS
from wavecheck.backends.simt.floats import Rounding
from wavecheck.backends.simt.replay import Replay
from wavecheck.backends.simt.terms import variable

WORD = st.sampled_from([0, 1, 31, 32, 2**31 - 1, 2**31, 2**32 - 1]) | st.integers(0, 2**32 - 1)
DISTINCT = {each: name for name, each in OPERATIONS.items() if not each.writes_exec}


def apply(mnemonic, *values, **context):
    operation = OPERATIONS[mnemonic]
    context = {"mode": FloatMode(), "clamp": False, "neg_lo": 0, "op_sel": 0, "byte_sel": 0, "bitop3": 0, **context}
    sources = [np.atleast_1d(v).astype(kind.dtype) for v, kind in zip(values, operation.sources, strict=True)]
    with np.errstate(all="ignore"):
        return with_flag(operation.function(*sources, **{name: context[name] for name in operation.context}))


def with_flag(result):
    return (result[0], result[1]()) if isinstance(result, tuple) and callable(result[1]) else result


@pytest.mark.parametrize("uniform", range(4))
def test_results_have_the_declared_type_and_broadcast(uniform):
    rng = np.random.default_rng(uniform)

    def noise(kind, shape=(2, 4)):
        return np.frombuffer(rng.bytes(math.prod(shape) * kind.dtype.itemsize), kind.dtype).reshape(shape)

    for operation, mnemonic in DISTINCT.items():
        sources = [noise(kind, (1, 1) if n == uniform else (2, 4)) for n, kind in enumerate(operation.sources)]
        old = operation.result and noise(operation.result)
        lane, flag = np.arange(4, dtype=np.uint32), rng.random((2, 4)) < 0.5
        result = apply(mnemonic, *sources, old=old, lane=lane, flag=flag, clamp=uniform == 1)
        if operation.sets_flag:
            result, flag = result if operation.result else (None, result)
            assert flag.dtype == bool, mnemonic
        if operation.result:
            assert result.dtype == operation.result.dtype, mnemonic
            assert np.broadcast_shapes(result.shape, (2, 4)) == (2, 4), mnemonic


@pytest.mark.parametrize("register", range(3))
def test_constants_may_be_scalars(register):
    rng = np.random.default_rng(register)
    for operation, mnemonic in DISTINCT.items():
        if operation.costly or register >= len(operation.sources):
            continue
        sources = [np.frombuffer(rng.bytes(8), kind.dtype)[None, :1] for kind in operation.sources]
        given = {"mode": FloatMode(), "flag": np.ones((1, 1), bool), "lane": np.ones((1, 1), np.uint32)}
        given["old"] = operation.result and np.ones((1, 1), operation.result.dtype)
        context = {name: given.get(name, 0) for name in operation.context}
        with np.errstate(all="ignore"):
            want = with_flag(operation.function(*sources, **context))
            scalars = (each if n == register else each[0, 0] for n, each in enumerate(sources))
            got = with_flag(operation.function(*scalars, **context))
        for one, other in zip(want, got, strict=True) if isinstance(want, tuple) else [(want, got)]:
            assert (one.dtype, one.shape, one.tobytes()) == (other.dtype, other.shape, other.tobytes()), mnemonic


@pytest.mark.parametrize("seed", range(3))
def test_a_lane_does_not_depend_on_its_neighbours(seed):
    """Arrays of ordinary values take short cuts, which one awkward neighbour rules out."""
    rng = np.random.default_rng(seed)

    def ordinary(kind):
        if kind.is_float:
            return (rng.integers(1, 1 << 8 * seed + 4, 32) * rng.choice([-1, 1], 32) / (1 << 8 * seed)).astype(
                kind.dtype
            )
        return rng.integers(-12, 12, 32).astype(kind.dtype)

    def with_awkward(values):
        awkward = [np.nan, 0, np.inf] if values.dtype.kind == "f" else [1 << 14, 0, 1]
        return np.append(values, np.array(awkward).astype(values.dtype))

    for operation, mnemonic in DISTINCT.items():
        sources = [ordinary(kind) for kind in operation.sources]
        context = {"flag": np.zeros(32, bool), "lane": np.arange(32, dtype=np.uint32)}
        context |= {"old": ordinary(operation.result)} if operation.result else {}
        alone = apply(mnemonic, *sources, **context)
        among = apply(
            mnemonic, *map(with_awkward, sources), **{name: with_awkward(each) for name, each in context.items()}
        )
        for one, other in zip(alone, among, strict=True) if isinstance(alone, tuple) else [(alone, among)]:
            assert np.resize(one, 32).tobytes() == other[:32].tobytes(), mnemonic


def awkward(kind, rng, shape=(8, 64)):
    """Noise, small numbers and the ends of the range."""
    noise = np.frombuffer(rng.bytes(math.prod(shape) * kind.dtype.itemsize), kind.dtype).reshape(shape)
    if kind.is_float:
        info = np.finfo(kind.dtype)
        edges = np.array([0, np.inf, np.nan, 0.5, 1, 2.5, info.max, info.tiny, info.smallest_subnormal], kind.dtype)
        edges = np.concatenate([edges, -edges])
    else:
        edges = np.array([0, 1, 2**kind.bits - 1, 2 ** (kind.bits - 1), 2 ** (kind.bits - 1) - 1], np.uint64)
    choices = [noise, rng.choice(edges, shape).astype(kind.dtype), rng.integers(-70, 70, shape).astype(kind.dtype)]
    return np.choose(rng.integers(0, 3, shape), choices)


@pytest.mark.parametrize("variant", range(3))
def test_a_record_replays_to_the_same_results(variant):
    rng = np.random.default_rng(variant)
    mode = FloatMode(Rounding(variant), Rounding(3 * variant % 4), ieee=variant != 1)
    settings = {"mode": mode, "clamp": variant == 1, "op_sel": 4 * variant, "neg_lo": variant, "bitop3": 0x5C * variant}
    for operation, mnemonic in DISTINCT.items():
        inputs = {n: awkward(kind, rng) for n, kind in enumerate(operation.sources)}
        inputs |= {"flag": rng.random((8, 64)) < 0.5, "lane": np.arange(64, dtype=np.uint32)[None, :]}
        inputs |= {"old": awkward(operation.result, rng)} if operation.result else {}
        terms = {name: variable(name, value.dtype) for name, value in inputs.items()}
        results = []
        for values in (inputs, terms):
            context = {name: (settings | values).get(name, 0) for name in operation.context}
            with np.errstate(all="ignore"):
                result = with_flag(operation.function(*map(values.get, range(len(operation.sources))), **context))
            results.append(result if isinstance(result, tuple) else (result,))
        for want, term in zip(*results, strict=True):
            got = np.broadcast_to(Replay(inputs.get, 64)(term), want.shape)
            assert got.dtype == term.dtype == want.dtype, mnemonic
            same = got.view(f"u{got.itemsize}") == want.view(f"u{got.itemsize}")
            assert (same | (got != got) & (want != want)).all(), mnemonic


@given(WORD, WORD, st.lists(st.integers(0, 14), min_size=4, max_size=4))
def test_a_uniform_byte_permutation_is_like_any_other(high, low, selectors):
    word = int.from_bytes(bytes(selectors), "little")
    assert apply("v_perm_b32", high, low, word).item() == apply("v_perm_b32", high, low, [word, 0])[0]


def signed(value, width=32):
    return (value + (1 << width - 1)) % (1 << width) - (1 << width - 1)


@given(WORD, WORD, WORD)
def test_integer_operations_match_python(a, b, c):
    width = c & 31
    expected = {
        "v_bfe_u32": (a >> (b & 31)) % (1 << width),
        "v_bfe_i32": width and signed(signed(a) >> (b & 31), width),
        "v_alignbit_b32": (a << 32 | b) >> (c & 31),
        "v_alignbyte_b32": (a << 32 | b) >> 8 * (c & 3),
        "v_mad_i32_i24": signed(a, 24) * signed(b, 24) + c,
        "v_med3_i32": sorted(map(signed, (a, b, c)))[1],
        "v_sad_u32": abs(a - b) + c,
        "v_dot4_i32_i8": sum(signed(a >> n, 8) * signed(b >> n, 8) for n in (0, 8, 16, 24)) + c,
        "v_mul_hi_i32": signed(a) * signed(b) >> 32,
        "v_bfrev_b32": int(f"{a:032b}"[::-1], 2),
        "v_ffbh_u32": 32 - a.bit_length() if a else -1,
        "v_ffbl_b32": (a & -a).bit_length() - 1,
    }
    for mnemonic, want in expected.items():
        sources = (a, b, c)[: len(OPERATIONS[mnemonic].sources)]
        assert int(apply(mnemonic, *sources)[0]) % 2**32 == want % 2**32, mnemonic


@given(WORD, WORD, st.booleans())
def test_carries_and_overflows(a, b, carry):
    flag = np.array([carry])
    assert apply("s_addc_u32", a, b, flag=flag)[1] == (a + b + carry >= 2**32)
    assert apply("s_subb_u32", a, b, flag=flag)[1] == (a - b - carry < 0)
    assert apply("s_add_i32", a, b)[1] == (signed(a) + signed(b) != signed(a + b))
    assert apply("s_sub_i32", a, b)[1] == (signed(a) - signed(b) != signed(a - b))
    assert apply("v_sub_co_u32", a, b, clamp=True)[0] == max(a - b, 0)


def test_byte_permutation():
    assert apply("v_perm_b32", 0x80112233, 0x44556677, 0x0B0C0400) == 0xFF003377


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_division_sequence_is_correctly_rounded(dtype):
    size = np.dtype(dtype).itemsize
    info = np.finfo(dtype)
    edges = np.array([0, -0.0, 1, -3, np.inf, np.nan, info.max, info.tiny, info.smallest_subnormal], dtype)
    random = np.frombuffer(np.random.default_rng(1).bytes(2 * 20000 * size), dtype).reshape(2, -1)
    top, bottom = np.concatenate([random, [np.repeat(edges, edges.size), np.tile(edges, edges.size)]], axis=1)

    def step(name, *values, **context):
        return apply(f"v_{name}_f{size * 8}", *values, **context)

    d, _ = step("div_scale", bottom, bottom, top)
    n, flag = step("div_scale", top, bottom, top)
    reciprocal = step("rcp", d)
    reciprocal = step("fma", step("fma", -d, reciprocal, 1), reciprocal, reciprocal)
    quotient = step("mul", n, reciprocal)
    quotient = step("fma", step("fma", -d, quotient, n), reciprocal, quotient)
    quotient = step("div_fmas", step("fma", -d, quotient, n), reciprocal, quotient, flag=flag)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(step("div_fixup", quotient, bottom, top), top / bottom)


def test_minimum_and_signalling_nans():
    signalling = np.uint32(0x7F800001).view(np.float32)
    assert np.isnan(apply("v_min_f32", signalling, 1))
    assert apply("v_min_f32", signalling, 1, mode=FloatMode(ieee=False)) == 1
    assert apply("v_min_f32", np.nan, 1) == 1
    assert np.signbit(apply("v_min_f32", 0.0, -0.0))


def test_each_value_is_in_one_class():
    words = [0x7F800001, 0x7FC00000, 0xFF800000, 0xBF800000, 0x80000001, 0x80000000, 0, 1, 0x3F800000, 0x7F800000]
    values = np.array(words, np.uint32).view(np.float32)
    np.testing.assert_array_equal(apply("v_cmp_class_f32", values[:, None], 1 << np.arange(10)), np.eye(10, dtype=bool))


def test_segments_of_two_over_pi():
    assert apply("v_trig_preop_f64", 1.0, 0)[0].hex() == "0x1.45f306dc9c882p-1"
    assert 0 < apply("v_trig_preop_f64", 1.0, 1)[0] < 2.0**-53
