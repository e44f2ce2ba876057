"""The rule for each intrinsic that is not particular to AMDGPU."""

import math
from collections.abc import Callable
from functools import partial, reduce

from wavecheck.backends.amdgpu.codegen.lower import bits, bulk, conversions, elementary, hardware, integers, stack
from wavecheck.backends.amdgpu.codegen.lower.context import Context
from wavecheck.backends.amdgpu.codegen.lower.conversions import convert, float_operation
from wavecheck.backends.amdgpu.codegen.lower.floats import FINITE, Floats
from wavecheck.backends.amdgpu.codegen.lower.rules import (
    Elementwise,
    Rule,
    each_element,
    each_element_of_pair,
    on_floats,
    on_integers,
)
from wavecheck.backends.amdgpu.codegen.lower.values import Value
from wavecheck.backends.amdgpu.codegen.mir import Words
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model as ir
from wavecheck.backends.ir.types import BFLOAT, FLOAT, HALF, member

NO_CODE = (
    "dbg.",
    "lifetime.",
    "assume",
    "donothing",
    "sideeffect",
    "experimental.noalias",
    "invariant.end",
    "prefetch",
)
FIRST_OPERAND = ("expect", "expect.with.probability", "launder.invariant.group", "strip.invariant.group", "ssa.copy")
ROUNDINGS = {
    "floor": "floor",
    "ceil": "ceil",
    "trunc": "trunc",
    **dict.fromkeys(("rint", "nearbyint", "roundeven"), "rndne"),
}
EXTREMA = ("smin", "smax", "umin", "umax")


def lower(context: Context, call: ir.Instruction, name: str) -> Value:
    if name.startswith(NO_CODE):
        return []
    rule = RULES.get(name) or hardware.RULES.get(name.removeprefix("amdgcn."))
    if rule is None:
        raise Unsupported(f"the intrinsic llvm.{name}")
    return rule(context, call)


def _instruction(stem: str) -> Callable[..., Words]:
    return lambda f, *operands: f.op(stem, *operands)


def _extremum(method: Callable[..., Words], stem: str) -> Callable[..., Words]:
    return lambda f, x, y: method(f, stem, x, y)


def _with_overflow(op: str, site: Elementwise, left: Words, right: Words) -> tuple[Words, Words]:
    result, overflowed = bits.with_overflow(site.b, op, left, right, site.operand_bits)
    return result, (site.b.mask_to_word(overflowed),)


def _three_way(sign: str, site: Elementwise, left: Words, right: Words) -> Words:
    order = bits.three_way_compare(site.b, sign, left, right, site.operand_bits)
    return integers.resize(site.b, (order,), 32, site.bits, is_signed=True)


def _saturate(is_signed: bool, site: Elementwise, x: Words) -> Words:
    return conversions.float_to_saturated_integer(site.b, x, site.operand_type, site.bits, is_signed)


def _round_to_integer(rounding: Callable[..., Words], site: Elementwise, x: Words) -> Words:
    whole = float_operation(site.b, site.operand_type, rounding, x)
    return conversions.float_to_integer(site.b, whole, site.operand_type, site.bits, True)


def _fused_multiply_add(site: Elementwise, *operands: Words) -> Words:
    if site.type == BFLOAT:
        raise Unsupported("fma on bfloat")  # through f32 it would round twice
    return float_operation(site.b, site.type, _instruction("fma"), *operands)


def _is_class(site: Elementwise, x: Words, classes: Words) -> Words:
    floats = Floats(site.b, 32) if site.operand_type == BFLOAT else site.sign_operations
    x = convert(site.b, x, BFLOAT, FLOAT) if site.operand_type == BFLOAT else x
    return (site.b.mask_to_word(floats.is_class(x, classes[0])),)  # LLVM numbers the classes as the hardware does


def _scale(site: Elementwise, x: Words, exponent: Words) -> Words:
    b, width = site.b, site.context.bits(site.instruction.operands[1].type)
    if width > 32:
        exponent = integers.extremum(b, "smin", exponent, integers.constant(1 << 30, width), width)
        exponent = integers.extremum(b, "smax", exponent, integers.constant(-1 << 30, width), width)
    power = integers.resize(b, exponent, width, 32, is_signed=True)[0]
    return float_operation(b, site.type, lambda f, value: f.scale(value, power), x)


def _split_exponent(site: Elementwise, x: Words) -> tuple[Words, Words]:
    floats, width = hardware.floats_of(site), site.context.bits(member(site.instruction.type, 1))
    exponent = site.b.select(floats.is_class(x, FINITE), floats.exponent(x), 0)
    return floats.op("frexp_mant", x), integers.resize(site.b, (exponent,), 32, width, is_signed=True)


def _integer_power(site: Elementwise, x: Words, exponent: Words) -> Words:
    count = integers.resize(site.b, exponent, site.context.bits(site.instruction.operands[1].type), 32, is_signed=True)
    return float_operation(site.b, site.type, lambda f, base: f.integer_power(base, count[0]), x)


def _sine_and_cosine(site: Elementwise, x: Words) -> tuple[Words, Words]:
    sine, cosine = (
        float_operation(site.b, site.operand_type, partial(elementary.trigonometric, stem=stem), x, in_f32=True)
        for stem in ("sin", "cos")
    )
    return sine, cosine


def _reduction(combine: Callable[..., Words], context: Context, call: ir.Instruction) -> Value:
    """`combine(site, x, y)` folds the elements in order, after the start value if there is one."""
    elements = [leaf for operand in call.operands for leaf in context.get(operand)]
    return [reduce(partial(combine, Elementwise(context, call)), elements)]


FLOAT_PAIRS: dict[str, Callable[..., Words]] = {
    **dict.fromkeys(("minnum", "minimumnum"), _extremum(Floats.number_extremum, "min")),
    **dict.fromkeys(("maxnum", "maximumnum"), _extremum(Floats.number_extremum, "max")),
    "minimum": _extremum(Floats.extremum, "min"),
    "maximum": _extremum(Floats.extremum, "max"),
}
FLOAT_REDUCTIONS = {
    "fadd": _instruction("add"),
    "fmul": _instruction("mul"),
    **{f"f{name.removesuffix('num')}": FLOAT_PAIRS[name] for name in ("minnum", "maxnum", "minimum", "maximum")},
}
REDUCTIONS: dict[str, Callable[..., Words]] = {
    "add": lambda site, x, y: integers.add(site.b, x, y),
    "mul": lambda site, x, y: integers.multiply(site.b, x, y),
    **{op: lambda site, x, y, op=op: integers.bitwise(site.b, op, x, y) for op in ("and", "or", "xor")},
    **{op: lambda site, x, y, op=op: integers.extremum(site.b, op, x, y, site.bits) for op in EXTREMA},
    **{
        name: lambda site, x, y, build=build: float_operation(site.b, site.type, build, x, y)
        for name, build in FLOAT_REDUCTIONS.items()
    },
}

RULES: dict[str, Rule] = {
    **dict.fromkeys(FIRST_OPERAND, lambda context, call: context.get(call.operands[0])),
    "invariant.start": lambda context, call: context.zeros(call.type),
    "is.constant": lambda context, call: context.zeros(call.type),
    "ptrmask": each_element(lambda site, pointer, mask: integers.bitwise(site.b, "and", pointer, mask)),
    # Integers
    **{op: on_integers(integers.extremum, op) for op in EXTREMA},
    "abs": on_integers(integers.absolute, operands=1),
    "ctpop": on_integers(bits.population),
    "ctlz": on_integers(bits.leading_zeros, operands=1),
    "cttz": on_integers(bits.trailing_zeros, operands=1),
    "bitreverse": on_integers(bits.reverse_bits),
    "bswap": on_integers(bits.reverse_bytes),
    "fshl": on_integers(bits.funnel_shift, True),
    "fshr": on_integers(bits.funnel_shift, False),
    **{f"{sign}{op}.sat": on_integers(bits.saturating, sign + op) for sign in "su" for op in ("add", "sub", "shl")},
    **{
        f"{sign}{op}.with.overflow": each_element_of_pair(partial(_with_overflow, sign + op))
        for sign in "su"
        for op in ("add", "sub", "mul")
    },
    **{f"{sign}cmp": each_element(partial(_three_way, sign)) for sign in "su"},
    **{f"vector.reduce.{name}": partial(_reduction, combine) for name, combine in REDUCTIONS.items()},
    # Floats
    "fabs": each_element(lambda site, x: site.sign_operations.absolute(x)),
    "copysign": each_element(lambda site, x, y: site.sign_operations.copy_sign(x, y)),
    **dict.fromkeys(("fma", "fmuladd"), each_element(_fused_multiply_add)),
    **{name: on_floats(build) for name, build in FLOAT_PAIRS.items()},
    **{name: on_floats(_instruction(stem)) for name, stem in ROUNDINGS.items()},
    "round": on_floats(Floats.round_half_away),
    "sqrt": on_floats(Floats.square_root),
    "canonicalize": on_floats(Floats.canonicalize),
    "ldexp": each_element(_scale),
    "frexp": each_element_of_pair(_split_exponent),
    "is.fpclass": each_element(_is_class),
    "amdgcn.class": each_element(_is_class),
    "fptosi.sat": each_element(partial(_saturate, True)),
    "fptoui.sat": each_element(partial(_saturate, False)),
    **dict.fromkeys(("lround", "llround"), each_element(partial(_round_to_integer, Floats.round_half_away))),
    **dict.fromkeys(("lrint", "llrint"), each_element(partial(_round_to_integer, _instruction("rndne")))),
    "exp2": on_floats(elementary.exp2, in_f32=True),
    "exp": on_floats(partial(elementary.exponential, base=math.e), in_f32=True),
    "exp10": on_floats(partial(elementary.exponential, base=10), in_f32=True),
    "log2": on_floats(elementary.log2, in_f32=True),
    "log": on_floats(partial(elementary.logarithm, base=math.e), in_f32=True),
    "log10": on_floats(partial(elementary.logarithm, base=10), in_f32=True),
    "sin": on_floats(partial(elementary.trigonometric, stem="sin"), in_f32=True),
    "cos": on_floats(partial(elementary.trigonometric, stem="cos"), in_f32=True),
    "pow": on_floats(elementary.power, in_f32=True),
    "powi": each_element(_integer_power),
    "sincos": each_element_of_pair(_sine_and_cosine),
    "modf": each_element_of_pair(lambda site, x: hardware.floats_of(site).split_fraction(x)),
    "convert.to.fp16": each_element(lambda site, x: convert(site.b, x, site.operand_type, HALF)),
    "convert.from.fp16": each_element(lambda site, x: convert(site.b, x, HALF, site.type)),
    # Memory
    **dict.fromkeys(("memcpy", "memcpy.inline"), bulk.memcpy),
    **dict.fromkeys(("memset", "memset.inline"), bulk.memset),
    "memmove": bulk.memmove,
    "stacksave": stack.save,
    "stackrestore": stack.restore,
}
