"""What each arithmetic operation gives, restated from the pseudocode in AMD's manuals on Python's own numbers.

A row has operations, a signature and a function. `{}` in the first two stands for each type that `each` lists. The
function gets the sources, and by name `flag`, `old`, `lane` and `modifier`. It gives the exact result, which is then
cut or rounded to its type; or that and a flag. `~` before the result's type marks it as approximate.
"""

import itertools
import math
import operator
from fractions import Fraction

import numpy as np

ROWS = {}
INF, NAN = math.inf, math.nan
SHORTS, WORDS, FLOATS, NARROW = "i16 u16", "i32 u32", "f16 f32 f64", "f16 f32"
INTEGERS, BITS = f"{SHORTS} {WORDS}", "b16 b32 b64"


def row(operations, signature, function, each=""):
    for kind in each.split() or [""]:
        for operation in operations.replace("{}", kind).split():
            ROWS[operation] = signature.replace("{}", kind), function


def same(arity, operations, each, function):
    row(operations, "{} " * arity + "-> {}", function, each)


def signed(value, width):
    return (value + (1 << width - 1)) % (1 << width) - (1 << width - 1)


def parts(word, width, sign=False, total=32):
    return [signed(word >> low, width) if sign else word >> low & (1 << width) - 1 for low in range(0, total, width)]


def whole(values, width):
    return sum(value % (1 << width) << width * index for index, value in enumerate(values))


def clamp(value, low, high):
    return max(low, min(high, value))


def first(bits):
    return next((index for index, bit in enumerate(bits) if bit), -1)


def nonzero(function, width):
    return lambda *values: (function(*values), function(*values) % (1 << width) != 0)


# Integers

same(2, "v_add_{} v_pk_add_{}", INTEGERS, operator.add)
same(2, "v_sub_{} v_pk_sub_{}", INTEGERS, operator.sub)
same(2, "v_subrev_{}", INTEGERS, lambda a, b: b - a)
same(2, "v_mul_lo_{} v_pk_mul_lo_{} s_mul_{}", f"{INTEGERS} u64", operator.mul)
same(2, "v_mul_hi_{} s_mul_hi_{}", WORDS, lambda a, b: a * b >> 32)
same(2, "s_add_{}", "u64", operator.add)
same(2, "s_sub_{}", "u64", operator.sub)
same(2, "v_min_{} v_pk_min_{}", INTEGERS, min)
same(2, "v_max_{} v_pk_max_{}", INTEGERS, max)
same(3, "v_min3_{}", INTEGERS, min)
same(3, "v_max3_{}", INTEGERS, max)
same(3, "v_med3_{}", INTEGERS, lambda *values: sorted(values)[1])
same(3, "v_minmax_{}", WORDS, lambda a, b, c: max(min(a, b), c))
same(3, "v_maxmin_{}", WORDS, lambda a, b, c: min(max(a, b), c))
same(3, "v_mad_{} v_mad_legacy_{} v_pk_mad_{}", SHORTS, lambda a, b, c: a * b + c)
same(2, "s_min_{}", WORDS, lambda a, b: (min(a, b), a < b))
same(2, "s_max_{}", WORDS, lambda a, b: (max(a, b), a >= b))
same(2, "v_add_co_{} s_add_{}", "u32", lambda a, b: (a + b, a + b >= 2**32))
same(2, "v_sub_co_{} s_sub_{}", "u32", lambda a, b: (a - b, b > a))
same(2, "v_subrev_co_{}", "u32", lambda a, b: (b - a, a > b))
same(2, "v_addc_co_{} s_addc_{}", "u32", lambda a, b, flag: (a + b + flag, a + b + flag >= 2**32))
same(2, "v_subb_co_{} s_subb_{}", "u32", lambda a, b, flag: (a - b - flag, b + flag > a))
same(2, "v_subbrev_co_{}", "u32", lambda a, b, flag: (b - a - flag, a + flag > b))
same(2, "s_add_{}", "i32", lambda a, b: (a + b, a + b != signed(a + b, 32)))
same(2, "s_sub_{}", "i32", lambda a, b: (a - b, a - b != signed(a - b, 32)))
same(1, "s_abs_{}", "i32", nonzero(abs, 32))
same(2, "s_absdiff_{}", "i32", nonzero(lambda a, b: abs(signed(a - b, 32)), 32))
same(3, "v_add3_{}", "u32", lambda a, b, c: a + b + c)
same(3, "v_xad_{}", "u32", lambda a, b, c: (a ^ b) + c)
same(3, "v_lshl_add_{}", "u32", lambda a, b, c: (a << b % 32) + c)
same(3, "v_add_lshl_{}", "u32", lambda a, b, c: (a + b) << c % 32)
row("v_lshl_add_u64", "u64 u32 u64 -> u64", lambda a, b, c: (a << b % 8) + c)
for n in (1, 2, 3, 4):
    same(2, f"s_lshl{n}_add_u32", "u32", lambda a, b, n=n: ((a << n) + b, (a << n) + b >= 2**32))
row("s_movk_i32", "i16 -> i32", lambda k: k)
row("s_cmovk_i32", "i16 -> i32", lambda k, flag, old: k if flag else old)
row("s_addk_i32", "i16 -> i32", lambda k, old: (old + k, old + k != signed(old + k, 32)))
row("s_mulk_i32", "i16 -> i32", lambda k, old: old * k)
for s, low in (("u", lambda a: a % 2**24), ("i", lambda a: signed(a, 24))):
    same(2, f"v_mul_{s}32_{s}24", "u32", lambda a, b, low=low: low(a) * low(b))
    same(2, f"v_mul_hi_{s}32_{s}24", "u32", lambda a, b, low=low: low(a) * low(b) >> 32)
    same(3, f"v_mad_{s}32_{s}24", "u32", lambda a, b, c, low=low: low(a) * low(b) + c)
row("v_mad_{}32_{}16", "{}16 {}16 {}32 -> {}32", lambda a, b, c: a * b + c, "u i")
row("v_mad_{}64_{}32", "{}32 {}32 {}64 -> {}64", lambda a, b, c: (a * b + c, (a * b + c) >> 64 & 1), "u i")


def sad(a, b, width=8, masked=False):
    return sum(abs(x - y) for x, y in zip(parts(a, width), parts(b, width), strict=True) if y or not masked)


def quad_sad(masked):
    return lambda a, b, c: whole([sad(a >> 8 * n, b, 8, masked) + (c >> 16 * n) for n in range(4)], 16)


def dot(width, a_sign, b_sign):
    return lambda a, b, c: sum(map(operator.mul, parts(a, width, a_sign), parts(b, width, b_sign))) + c


same(3, "v_sad_hi_u8", "u32", lambda a, b, c: (sad(a, b) << 16) + c)
same(3, "v_msad_u8", "u32", lambda a, b, c: sad(a, b, masked=True) + c)
row("v_qsad_pk_u16_u8", "u64 u32 u64 -> u64", quad_sad(False))
row("v_mqsad_pk_u16_u8", "u64 u32 u64 -> u64", quad_sad(True))
same(3, "v_lerp_u8", "u32", lambda *all: whole(map(lambda a, b, c: (a + b + c % 2) // 2, *map(parts, all, [8] * 3)), 8))
for n in (4, 8, 16, 32):
    same(3, f"v_sad_u{n}", "u32", lambda a, b, c, n=n: sad(a, b, n) + c)
    same(3, f"v_dot{32 // n}_u32_u{n} v_dot{32 // n}_i32_iu{n}", "u32", dot(n, False, False))
    same(3, f"v_dot{32 // n}_i32_i{n}", "u32", dot(n, True, True))
    same(2, f"v_dot{32 // n}c_i32_i{n}", "u32", lambda a, b, old, n=n: dot(n, True, True)(a, b, old))

# Bits

same(1, "v_mov_{} s_mov_{} v_accvgpr_read_{} v_accvgpr_write_{} v_accvgpr_mov_{}", BITS, lambda a: a)
same(1, "v_not_{}", BITS, operator.invert)
same(2, "v_cndmask_{}", BITS, lambda a, b, flag: b if flag else a)
same(2, "s_cselect_{}", BITS, lambda a, b, flag: a if flag else b)
same(1, "s_cmov_{}", BITS, lambda a, flag, old: a if flag else old)
LOGIC = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "nand": lambda a, b: ~a | ~b,
    "nor": lambda a, b: ~a & ~b,
    "xnor": lambda a, b: ~a ^ b,
    "andn2": lambda a, b: a - (a & b),
    "orn2": lambda a, b: ~(b - (a & b)),
    "andn1": lambda a, b: b - (a & b),
    "orn1": lambda a, b: ~(a - (a & b)),
}


def field(value, offset, width, total, sign):
    value >>= offset
    return value if width >= total else width and parts(value, width, sign, width)[0]


def rows_of_width(w):
    b, u, i = f"b{w}", f"u{w}", f"i{w}"
    for name, function in LOGIC.items():
        same(2, f"v_{name}_{b}", b, function)
        same(2, f"s_{name}_{b}", b, nonzero(function, w))
    for name, kind, shift in (("lshl", b, operator.lshift), ("lshr", b, operator.rshift), ("ashr", i, operator.rshift)):
        count = "u16" if w == 16 else "u32"
        row(f"v_{name}rev_{kind} v_pk_{name}rev_{kind}", f"{count} {kind} -> {b}", lambda n, a, f=shift: f(a, n % w))
        row(f"v_{name}_{kind}", f"{kind} u32 -> {b}", lambda a, n, f=shift: f(a, n % w))
        row(f"s_{name}_{kind}", f"{kind} u32 -> {b}", nonzero(lambda a, n, f=shift: f(a, n % w), w))

    def bits(a):
        return parts(a, 1, total=w)

    def quads(a):
        return [bool(quad) for quad in parts(a, 4, total=w)]

    same(1, f"s_not_{b}", b, nonzero(operator.invert, w))
    same(1, f"s_wqm_{b}", b, nonzero(lambda a: whole([-any_ for any_ in quads(a)], 4), w))
    same(1, f"s_quadmask_{b}", b, nonzero(lambda a: whole(quads(a), 1), w))
    same(1, f"s_brev_{b} v_bfrev_{b}", b, lambda a: whole(bits(a)[::-1], 1))
    row(f"s_bcnt1_i32_{b}", f"{b} -> u32", nonzero(int.bit_count, w))
    row(f"s_bcnt0_i32_{b}", f"{b} -> u32", nonzero(lambda a: w - a.bit_count(), w))
    row(f"s_ff1_i32_{b} v_ffbl_{b}", f"{b} -> u32", lambda a: first(bits(a)))
    row(f"s_ff0_i32_{b}", f"{b} -> u32", lambda a: first(bits(~a)))
    row(f"s_flbit_i32_{b} v_ffbh_{u}", f"{b} -> u32", lambda a: first(bits(a)[::-1]))
    sign_change = f"v_ffbh_{i} " + {32: "s_flbit_i32", 64: "s_flbit_i32_i64"}.get(w, "")
    row(sign_change, f"{i} -> u32", lambda a: first(bit != (a < 0) for bit in bits(a)[::-1]))
    row(f"s_bitset0_{b}", f"u32 -> {b}", lambda n, old: old & ~(1 << n % w))
    row(f"s_bitset1_{b}", f"u32 -> {b}", lambda n, old: old | 1 << n % w)
    row(f"s_bitcmp0_{b}", f"{b} u32 -> flag", lambda a, n: not bits(a)[n % w])
    row(f"s_bitcmp1_{b}", f"{b} u32 -> flag", lambda a, n: bits(a)[n % w])
    row(f"s_bfm_{b} v_bfm_{b}", f"u32 u32 -> {b}", lambda a, n: (2 ** (a % w) - 1) << n % w)
    for kind in (u, i):
        sign = kind == i
        row(
            f"s_bfe_{kind}", f"{kind} u32 -> {b}", nonzero(lambda a, n, s=sign: field(a, n % w, n >> 16 & 127, w, s), w)
        )
        row(f"v_bfe_{kind}", f"{kind} u32 u32 -> {b}", lambda a, at, n, s=sign: field(a, at % 32, n % 32, w, s))

    def table(a, b, c, modifier):
        return whole([modifier >> 4 * x + 2 * y + z for x, y, z in zip(bits(a), bits(b), bits(c), strict=True)], 1)

    same(3, f"v_bitop3_{b}", b, table)


def permute(a, b, selectors):
    data = parts(a << 32 | b, 8, total=64)
    choices = [*data, *(-(data[n] >> 7) for n in (1, 3, 5, 7)), 0, 255]
    return whole([choices[min(selector, 13)] for selector in parts(selectors, 8)], 8)


for width in (16, 32, 64):
    rows_of_width(width)
same(3, "v_or3_b32", "b32", lambda a, b, c: a | b | c)
same(3, "v_xor3_b32", "b32", lambda a, b, c: a ^ b ^ c)
same(3, "v_and_or_b32", "b32", lambda a, b, c: a & b | c)
same(3, "v_lshl_or_b32", "b32", lambda a, b, c: a << b % 32 | c)
same(3, "v_bfi_b32", "b32", lambda a, b, c: a & b | ~a & c)
same(3, "v_alignbit_b32", "b32", lambda a, b, c: (a << 32 | b) >> c % 32)
same(3, "v_alignbyte_b32", "b32", lambda a, b, c: (a << 32 | b) >> c % 4 * 8)
same(3, "v_perm_b32", "b32", permute)
same(2, "v_bcnt_u32_b32", "b32", lambda a, b: a.bit_count() + b)
same(2, "v_mbcnt_lo_u32_b32", "b32", lambda a, b, lane: (a % 2**lane).bit_count() + b)
same(2, "v_mbcnt_hi_u32_b32", "b32", lambda a, b, lane: ((a << 32) % 2**lane).bit_count() + b)
same(1, "v_prng_b32", "b32", lambda a: a << 1 ^ (197 if a >> 31 else 0))
same(1, "s_sext_i32_i8", "b32", lambda a: signed(a, 8))
same(1, "s_sext_i32_i16", "b32", lambda a: signed(a, 16))
row("s_bitreplicate_b64_b32", "b32 -> b64", lambda a: whole([-bit for bit in parts(a, 1)], 2))
for x, y in itertools.product((0, 1), repeat=2):
    same(2, f"s_pack_{'lh'[x]}{'lh'[y]}_b32_b16", "b32", lambda a, b, x=x, y=y: whole([a >> 16 * x, b >> 16 * y], 16))

# Comparisons, by the outcomes in which they hold: less, equal, greater and unordered


def compare(outcomes):
    return lambda a, b: ("<" if a < b else "=" if a == b else ">" if a > b else "?") in outcomes


RELATIONS = dict(f="", lt="<", eq="=", le="<=", gt=">", lg="<>", ne="<>", ge=">=", o="<=>", u="?", nge="<?", nlg="=?")  # noqa: C408
RELATIONS |= dict(ngt="<=?", nle=">?", neq="<>?", nlt=">=?", t="<=>?", tru="<=>?")  # noqa: C408
for name, outcomes in RELATIONS.items():
    names = " ".join(f"{stem}_{name}_{{}}" for stem in ("s_cmp", "v_cmp", "v_cmpx", "v_cmps", "v_cmpsx"))
    row(names, "{} {} -> flag", compare(outcomes), f"{INTEGERS} i64 u64 {FLOATS}")
    row(f"s_cmpk_{name}_{{}}32", "{}32 {}16 -> flag", compare(outcomes), "i u")


def float_class(bits, width):
    value, info = float(np.array(bits, f"u{width // 8}").view(f"f{width // 8}")), np.finfo(f"f{width // 8}")
    if math.isnan(value):
        return bits >> info.nmant - 1 & 1
    size = 3 if math.isinf(value) else 2 if abs(value) >= info.tiny else 1 if value else 0
    return 5 - size if bits >> width - 1 else 6 + size


for n in (16, 32, 64):
    row(f"v_cmp_class_f{n} v_cmpx_class_f{n}", f"raw{n} u16 -> flag", lambda a, b, n=n: b >> float_class(a, n) & 1)

# Floats. The sources have no signalling NaN, and MODE keeps denormals and rounds to nearest.


def rounded(value, kind):
    """Of a float or a fraction, with one rounding."""
    info = np.finfo(f"f{int(kind[1:]) // 8}")
    if isinstance(value, float) and not (value and math.isfinite(value)):
        return value
    size, sign = abs(Fraction(value)), -1.0 if value < 0 else 1.0
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    unit = Fraction(2) ** (max(exponent - (size < Fraction(2) ** exponent), info.minexp) - info.nmant)
    size = round(size / unit) * unit
    return sign * (INF if size > Fraction(float(info.max)) else float(size))


def flushed(value, kind="f32"):
    return math.copysign(0, value) if abs(value) < float(np.finfo(f"f{int(kind[1:]) // 8}").tiny) else value


def fma(a, b, c, scale=0):
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    return c if not math.isfinite(c) else (Fraction(a) * Fraction(b) + Fraction(c)) * Fraction(2) ** scale or a * b + c


def mad(a, b, c, kind="f32"):
    product = flushed(rounded(flushed(a, kind) * flushed(b, kind), kind), kind)
    return flushed(rounded(product + flushed(c, kind), kind), kind)


def dx9(a, b):
    return (a, b) if a and b else (0.0, 0.0)


def choice(pick, nan_wins=False):
    def choose(*values):
        numbers = [value for value in values if not math.isnan(value)]
        is_nan = len(numbers) < len(values) if nan_wins else not numbers
        return NAN if is_nan else pick(numbers, key=lambda value: (value, math.copysign(1, value)))

    return choose


def integral(function):
    return lambda a: math.copysign(function(a), a) if math.isfinite(a) else a


def numpy(function):
    return lambda a: float(function(np.float64(a)))


same(2, "v_add_{} v_pk_add_{} s_add_{}", FLOATS, operator.add)
same(2, "v_sub_{} s_sub_{}", FLOATS, operator.sub)
same(2, "v_subrev_{}", FLOATS, lambda a, b: b - a)
same(2, "v_mul_{} v_pk_mul_{} s_mul_{}", FLOATS, operator.mul)
same(3, "v_fma_{} v_pk_fma_{} v_fmaak_{} v_fmamk_{} s_fmaak_{} s_fmamk_{} v_fma_mix_{} v_fma_legacy_{}", FLOATS, fma)
same(2, "v_fmac_{} v_pk_fmac_{} s_fmac_{}", FLOATS, lambda a, b, old: fma(a, b, old))
for k in NARROW.split():
    same(3, "v_mad_{} v_madak_{} v_madmk_{} v_mad_mix_{} v_mad_legacy_{}", k, lambda a, b, c, k=k: mad(a, b, c, k))
    same(2, "v_mac_{}", k, lambda a, b, old, k=k: mad(a, b, old, k))
for half, result in (("lo", "f16"), ("hi", "f16.h")):
    row(f"v_fma_mix{half}_f16", f"f32 f32 f32 -> {result}", lambda *values: rounded(fma(*values), "f32"))
    row(
        f"v_mad_mix{half}_f16", f"f32 f32 f32 -> {result}", lambda *values: flushed(rounded(mad(*values), "f16"), "f16")
    )
same(2, "v_mul_legacy_{} v_mul_dx9_zero_{}", "f32", lambda a, b: math.prod(dx9(a, b)))
same(3, "v_fma_legacy_{}", "f32", lambda a, b, c: fma(*dx9(a, b), c))
same(2, "v_fmac_legacy_{}", "f32", lambda a, b, old: fma(*dx9(a, b), old))
same(3, "v_mad_legacy_{}", "f32", lambda a, b, c: mad(*dx9(flushed(a), flushed(b)), c))
same(2, "v_mac_legacy_{}", "f32", lambda a, b, old: mad(*dx9(flushed(a), flushed(b)), old))
LARGEST = {kind: float(np.finfo(f"f{int(kind[1:]) // 8}").max) for kind in FLOATS.split()}
same(
    3, "v_mullit_{}", "f32", lambda a, b, c: math.prod(dx9(a, b)) if b > -LARGEST["f32"] and c > 0 else -LARGEST["f32"]
)
same(2, "v_min_legacy_{}", "f32", lambda a, b: a if a < b else b)
same(2, "v_max_legacy_{}", "f32", lambda a, b: a if a >= b else b)
for low, high in (("min", "max"), ("minimum", "maximum")):
    least, most = choice(min, low != "min"), choice(max, low != "min")
    for name, function in ((low, least), (high, most)):
        same(2, f"v_{name}_{{}} v_pk_{name}_{{}} s_{name}_{{}}", FLOATS, function)
        same(3, f"v_{name}3_{{}} v_pk_{name}3_{{}}", FLOATS, function)
    same(3, f"v_{low}{high}_{{}}", NARROW, lambda a, b, c, f=least, g=most: g(f(a, b), c))
    same(3, f"v_{high}{low}_{{}}", NARROW, lambda a, b, c, f=most, g=least: g(f(a, b), c))
middle = choice(lambda numbers, key: sorted(numbers, key=key)[len(numbers) == 3])
same(3, "v_med3_{}", NARROW, middle)
for name, function in {"trunc": math.trunc, "floor": math.floor, "ceil": math.ceil, "rndne": round}.items():
    same(1, f"v_{name}_{{}} s_{name}_{{}}", FLOATS, integral(function))
for k, places in (("f16", 11), ("f32", 24), ("f64", 53)):
    same(1, "v_fract_{}", k, lambda a, n=places: min(a - math.floor(a) + 0.0, 1 - 2**-n) if math.isfinite(a) else NAN)
    power = "i16" if k == "f16" else "i32"
    row(f"v_ldexp_{k}", f"{k} {power} -> {k}", lambda a, n: fma(a, 1.0, -0.0, clamp(n, -3000, 3000)))
    row(f"v_frexp_exp_{power}_{k}", f"{k} -> {power}", lambda a: math.frexp(a)[1])
same(1, "v_frexp_mant_{}", FLOATS, lambda a: math.frexp(a)[0])


def cube(x, y, z):
    """The face, the two coordinates and twice the major axis."""
    if abs(z) >= abs(x) and abs(z) >= abs(y):
        return (5.0, -x, -y, 2 * z) if z < 0 else (4.0, x, -y, 2 * z)
    if abs(y) >= abs(x):
        return (3.0, x, -z, 2 * y) if y < 0 else (2.0, x, z, 2 * y)
    return (1.0, z, -y, 2 * x) if x < 0 else (0.0, -z, -y, 2 * x)


for index, name in enumerate(("id", "sc", "tc", "ma")):
    same(3, f"v_cube{name}_f32", "f32", lambda *values, index=index: cube(*values)[index])

# Approximations. Those on float32 have no denormals.


def turns(function):
    return lambda a: function(2 * math.pi * math.remainder(a, 1)) if math.isfinite(a) else NAN


def bounded(function, bound):
    return lambda a: math.copysign(bound, function(a)) if math.isinf(function(a)) else function(a)


FUNCTIONS = {"rcp": lambda a: 1 / a, "sqrt": np.sqrt, "rsq": lambda a: 1 / np.sqrt(a), "exp": np.exp2, "log": np.log2}
for name, function in FUNCTIONS.items():
    plain = numpy(function)
    single = lambda a, f=plain: flushed(rounded(f(flushed(a)), "f32"))  # noqa: E731
    row(f"v_{name}_{{}} v_s_{name}_{{}}", "{} -> ~{}", plain, "f16 f64")
    row(f"v_{name}_f32 v_s_{name}_f32 v_{name}_iflag_f32", "f32 -> ~f32", single)
    row(f"v_{name}_legacy_f32", "f32 -> ~f32", bounded(single, 0.0) if name.startswith("r") else single)
    row(f"v_{name}_clamp_f32", "f32 -> ~f32", bounded(single, LARGEST["f32"]))
    row(f"v_{name}_clamp_f64", "f64 -> ~f64", bounded(plain, LARGEST["f64"]))
row("v_sin_{}", "{} -> ~{}", turns(lambda angle: 0.0 if abs(angle) == math.pi else math.sin(angle)), NARROW)
row("v_cos_{}", "{} -> ~{}", turns(lambda angle: 0.0 if abs(angle) == math.pi / 2 else math.cos(angle)), NARROW)


def half(bits):
    return float(np.uint16(bits & 0xFFFF).view(np.float16))


def bfloat(bits):
    return float(np.uint32(bits << 16 & 0xFFFF_FFFF).view(np.float32))


def bfloat_bits(value):
    """The nearest, found by comparing the two neighbours. Of a NaN only that it is one is certain."""
    below = int(np.float32(value).view(np.uint32)) >> 16
    if not math.isfinite(value):
        return None if math.isnan(value) else below
    above = 2.0**128 if math.isinf(bfloat(below + 1)) else abs(bfloat(below + 1))
    return min((abs(value) - abs(bfloat(below)), below % 2, below), (above - abs(value), 1 - below % 2, below + 1))[2]


def float_dot(decode, width=16):
    return lambda a, b, c: sum(map(operator.mul, map(decode[0], parts(a, width)), map(decode[1], parts(b, width)))) + c


half_dot, brain_dot = float_dot([half] * 2), float_dot([lambda bits: flushed(bfloat(bits))] * 2)
for k, function in (("f16", half_dot), ("bf16", brain_dot)):
    row(f"v_dot2_f32_{k}", "b32 b32 f32 -> ~f32", lambda a, b, c, f=function: flushed(f(a, b, flushed(c))))
    row(f"v_dot2c_f32_{k}", "b32 b32 -> ~f32", lambda a, b, old, f=function: flushed(f(a, b, flushed(old))))
row("v_dot2_f16_f16", "b32 b32 f16 -> ~f16", half_dot)
narrow_dot = lambda a, b, c: bfloat_bits(flushed(rounded(brain_dot(a, b, flushed(bfloat(c))), "f32")))  # noqa: E731
row("v_dot2_bf16_bf16", "b32 b32 b16 -> b16", narrow_dot)

# Conversions. None stands for a result with a NaN in it, whose bits are open.

LIMITS = {"i8": (-128, 127), "u8": (0, 255), "i16": (-(2**15), 2**15 - 1), "u16": (0, 2**16 - 1)}
LIMITS |= {"i32": (-(2**31), 2**31 - 1), "u32": (0, 2**32 - 1)}


def to_integer(kind, rounding=math.trunc):
    return lambda a: 0 if math.isnan(a) else rounding(clamp(a, *LIMITS[kind]))


def pair(convert, width=16):
    return lambda *values: None if None in (codes := list(map(convert, values))) else whole(codes, width)


def half_bits(value, toward_zero=False):
    bits = int(np.float16(rounded(value, "f16")).view(np.uint16))
    return None if math.isnan(value) else bits - (toward_zero and abs(half(bits)) > abs(value))


def with_noise(bits, noise, places):
    """The top bits of the noise are added to the last places of a finite float32."""
    value = float(np.uint32(bits).view(np.float32))
    return float(np.uint32(bits + (noise >> 32 - places)).view(np.float32)) if math.isfinite(value) else value


for source, result in itertools.permutations(f"{INTEGERS} {FLOATS}".split(), 2):
    convert = to_integer(result) if result in LIMITS else lambda a: a
    row(f"v_cvt_{result}_{source} s_cvt_{result}_{source}", f"{source} -> {result}", convert)
for n in range(4):
    row(f"v_cvt_f32_ubyte{n}", "b32 -> f32", lambda a, n=n: parts(a, 8)[n])
for short in SHORTS.split():
    normal = lambda a, short=short: to_integer(short, round)(a if math.isnan(a) else clamp(a, -1, 1) * LIMITS[short][1])  # noqa: E731
    row(f"v_cvt_norm_{short}_f16", "f16 -> b16", normal)
    row(f"v_cvt_pknorm_{short}_{{}}", "{} {} -> b32", pair(normal), NARROW)
    row(f"v_cvt_pk_{short}_{{}}", "{} {} -> b32", pair(to_integer(short)), f"f32 {short[0]}32")
for byte in ("i8", "u8"):
    shifted = lambda a, b, n, byte=byte: pair(to_integer(byte), 8)(a >> n % 32, b >> n % 32)  # noqa: E731
    row(f"v_ashr_pk_{byte}_i32", "i32 i32 u32 -> b16", shifted)
row("s_cvt_hi_f32_f16", "b32 -> f32", lambda a: half(a >> 16))
row("v_cvt_f32_bf16", "b16 -> f32", bfloat)
row("v_cvt_off_f32_i4", "b32 -> f32", lambda a: signed(a, 4) / 16)
row("v_cvt_flr_i32_f32", "f32 -> i32", to_integer("i32", math.floor))
row("v_cvt_rpi_i32_f32", "f32 -> i32", lambda a: to_integer("i32", math.floor)(rounded(a + 0.5, "f32")))
row("v_cvt_pkrtz_f16_f32 s_cvt_pk_rtz_f16_f32", "f32 f32 -> b32", pair(lambda a: half_bits(a, toward_zero=True)))
row("v_cvt_pk_f16_f32", "f32 f32 -> b32", pair(half_bits))
row("v_cvt_pk_bf16_f32", "f32 f32 -> b32", pair(bfloat_bits))
row("v_pack_b32_f16", "f16 f16 -> b32", pair(half_bits))
row("v_cvt_sr_f16_f32", "raw32 b32 -> b16", lambda a, b: half_bits(with_noise(a, b, 13), toward_zero=True))
row(
    "v_cvt_sr_bf16_f32",
    "raw32 b32 -> b16",
    lambda a, b: (
        None if math.isnan(with_noise(a, 0, 16)) else a + (b >> 16) * math.isfinite(with_noise(a, 0, 16)) >> 16
    ),
)
row("v_sat_pk_u8_i16", "b32 -> b16", lambda a: pair(to_integer("u8"), 8)(*parts(a, 16, sign=True)))
insert_byte = lambda a, n, word: word & ~(255 << n % 4 * 8) | to_integer("u8", round)(a) << n % 4 * 8  # noqa: E731
row("v_cvt_pk_u8_f32", "f32 u32 b32 -> b32", insert_byte)
row("v_cvt_pkaccum_u8_f32", "f32 u32 -> b32", lambda a, n, old: insert_byte(a, n, old))


def small_floats(exponent_bits, fraction_bits, last=()):
    """The sizes of an OCP format, by code. `last` replaces those of the last codes."""
    bias, steps = 2 ** (exponent_bits - 1) - 1, 2**fraction_bits
    sizes = [(bool(e) + m / steps) * 2.0 ** (max(e, 1) - bias) for e in range(2**exponent_bits) for m in range(steps)]
    return sizes[: len(sizes) - len(last)] + list(last)


SIZES = {"fp8": small_floats(4, 3, [NAN]), "bf8": small_floats(5, 2, [INF, NAN, NAN, NAN])}
SIZES |= {"fp6": small_floats(2, 3), "bf6": small_floats(3, 2), "fp4": small_floats(2, 1)}


def small_value(name, code):
    sign, size = divmod(code % (2 * len(SIZES[name])), len(SIZES[name]))
    return (-1) ** sign * SIZES[name][size]


def small_code(name, value, noise=None):
    """The neighbour that is nearer, or that the noise, in [0, 1), pushes it to. None beyond the largest number."""
    sizes = [size for size in SIZES[name] if math.isfinite(size)]
    if not abs(value) < sizes[-1]:
        return None
    below = max(code for code, size in enumerate(sizes) if size <= abs(value))
    way = (abs(value) - sizes[below]) / (sizes[below + 1] - sizes[below])
    is_above = way > 0.5 or (way == 0.5 and below % 2) if noise is None else way + noise >= 1
    return below + is_above + len(SIZES[name]) * (math.copysign(1, value) < 0)


def rows_of_byte_float(name, spare_bits):
    def stochastic(a, b, old):
        code = small_code(name, a, (b >> 32 - spare_bits) / 2**spare_bits)
        return None if code is None else old & ~255 | code

    def widen(a):
        values = np.float32([small_value(name, a), small_value(name, a >> 8)])
        return None if np.isnan(values).any() else values.view(np.uint64).item()

    row(f"v_cvt_f32_{name}", "b32 -> f32", lambda a: small_value(name, a))
    row(f"v_cvt_pk_f32_{name}", "b32 -> b64", widen)
    row(f"v_cvt_pk_{name}_f32", "f32 f32 -> b16", pair(lambda a: small_code(name, a), 8))
    row(f"v_cvt_sr_{name}_f32", "f32 b32 -> b32", stochastic)
    for other in ("fp8", "bf8"):
        decoders = [lambda a: small_value(name, a), lambda a, other=other: small_value(other, a)]
        row(f"v_dot4_f32_{name}_{other}", "b32 b32 f32 -> ~f32", float_dot(decoders, 8))


rows_of_byte_float("fp8", 20)
rows_of_byte_float("bf8", 21)

# Division, in which hardware departs from the manuals, has tests of its own in test_alu.py. So has v_trig_preop_f64.
TESTED_ELSEWHERE = {f"v_div_{step}_f{width}" for step in ("scale", "fmas", "fixup") for width in (32, 64)}
TESTED_ELSEWHERE |= {"v_trig_preop_f64"}


def fix_up(quotient, denominator, numerator):
    exact = float(np.float64(numerator) / denominator)
    if not all(value and math.isfinite(value) for value in (denominator, numerator)):
        return exact
    gap = max(math.frexp(numerator)[1], -14) - max(math.frexp(denominator)[1], -14)
    return None if gap < -24 else math.copysign(INF if math.isnan(quotient) else quotient, exact)


same(3, "v_div_fixup_{} v_div_fixup_legacy_{}", "f16", fix_up)
