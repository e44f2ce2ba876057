"""Float arithmetic. Approximate instructions are computed more exactly than PTX promises."""

import operator
from functools import partial, reduce

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ptx.semantics import formats
from wavecheck.backends.ptx.semantics.formats import BFLOATS, FLOATS, FULL, HALVES, ROUNDINGS, element_of, flushes
from wavecheck.backends.ptx.semantics.registry import Compute, Operation, find_operation, instruction, on_halves, plain
from wavecheck.backends.ptx.suffixes import Suffixes
from wavecheck.backends.ptx.types import BF16, F32, F64, PRED, Type, Value, bits_of, constant
from wavecheck.backends.simt import floats
from wavecheck.backends.simt.floats import NEAREST
from wavecheck.backends.simt.terms import possibly

_ROUNDED: dict[str, Compute] = {
    "add": floats.add,
    "sub": floats.subtract,
    "mul": floats.multiply,
    "fma": floats.fma,
    "mad": floats.fma,
}
_NEAREST: dict[str, Compute] = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}


def _then(first: Compute, second: Compute) -> Compute:
    return lambda *operands: second(first(*operands))


def _on_each(prepare: Compute, compute: Compute) -> Compute:
    return lambda *operands: compute(*map(prepare, operands))


def _operation(compute: Compute, type: Type, sources: int, flush: bool, optional_sources: int = 0) -> Operation:
    """Wrap a function of NumPy floats. For bf16 it gets f32 values, and its result is rounded once more."""
    element = element_of(type)
    if flush:
        compute = _then(_on_each(floats.flush, compute), floats.flush)
    if element is BF16:
        narrow = partial(formats.drop_bits, count=16, rounding=NEAREST)
        compute = _then(_then(_on_each(floats.from_bfloat16, compute), narrow), formats.bfloat_bits)
    if element is not type:
        compute = on_halves(compute, element)
    return Operation(compute, type, (type,) * sources, optional_sources=optional_sources)


def _rounded_to_odd(compute: Compute) -> Compute:
    return lambda *operands: formats.round_to_odd(partial(compute, *operands))


def _mixed(suffixes: Suffixes, narrow: Type) -> Operation:
    """An f32 operation of which all sources but the last are narrow."""
    single = find_operation(".".join([suffixes.name, *suffixes.rest, "f32"]))
    suffixes.rest.clear()

    def compute(*operands: Value) -> Value:
        return single.compute(
            *(formats.as_float(each, narrow).astype(np.float32) for each in operands[:-1]), operands[-1]
        )

    return Operation(compute, F32, (*[narrow] * (len(single.sources) - 1), F32))


@instruction("add sub mul fma", (*FLOATS, "f32x2"))
@instruction("mad", FULL)
def _arithmetic(suffixes: Suffixes) -> Operation:
    name, type = suffixes.name, suffixes.type((*FLOATS, "f32x2"))
    if type is F32 and name in ("add", "sub", "fma") and suffixes.last_type():
        return _mixed(suffixes, suffixes.type(("f16", "bf16")))
    if "oob" in suffixes.rest:
        raise Unsupported("fma.oob is not supported")
    fused, modes = name not in _NEAREST, ("rn",) if element_of(type).bits == 16 else ROUNDINGS
    mode = suffixes.one_of(modes) if fused else suffixes.optional(modes, "rn")
    compute = _ROUNDED[name]
    if type.name in BFLOATS:
        compute = _rounded_to_odd(compute)
    elif mode == "rn":
        compute = _NEAREST.get(name, compute)
    else:
        compute = partial(compute, rounding=ROUNDINGS[mode])
    if type.name in (*HALVES, "f32") and suffixes.flag("sat"):
        compute = _then(compute, formats.saturate)
    elif fused and type.name in HALVES + BFLOATS and suffixes.flag("relu"):
        compute = _then(compute, formats.rectify)
    return _operation(compute, type, 2 + fused, flushes(suffixes, type))


def _divide_approximately(a: Value, b: Value) -> Value:
    """The hardware multiplies by a reciprocal, which for the largest divisors is zero."""
    return np.where(abs(b) > 2.0**126, a * np.copysign(np.float32(0), b), a / b)


@instruction("div", FULL)
def _divide(suffixes: Suffixes) -> Operation:
    type = suffixes.type(FULL)
    mode = suffixes.one_of((*ROUNDINGS, "approx", "full") if type is F32 else ROUNDINGS)
    exact = partial(floats.divide, rounding=ROUNDINGS.get(mode, NEAREST))
    return _operation(_divide_approximately if mode == "approx" else exact, type, 2, flushes(suffixes, type))


def _on_high_word(compute: Compute, type: Type) -> Operation:
    """`.approx.ftz.f64` sees, and gives, the upper 32 bits only."""

    def high_word(value: Value) -> Value:
        return (bits_of(value) >> 32 << 32).view(np.float64)

    return _operation(_then(_on_each(high_word, compute), high_word), type, 1, flush=True)


@instruction("rcp", FULL)
def _reciprocal(suffixes: Suffixes) -> Operation:
    type, mode = suffixes.type(FULL), suffixes.one_of((*ROUNDINGS, "approx"))

    def compute(value: Value) -> Value:
        return floats.divide(type.dtype.type(1), value, ROUNDINGS.get(mode, NEAREST))

    if type is F64 and mode == "approx":
        suffixes.one_of(("ftz",))
        return _on_high_word(compute, type)
    return _operation(compute, type, 1, suffixes.flag("ftz"))


@instruction("sqrt", FULL)
def _square_root(suffixes: Suffixes) -> Operation:
    type = suffixes.type(FULL)
    mode = suffixes.one_of((*ROUNDINGS, "approx") if type is F32 else ROUNDINGS)
    compute = partial(floats.square_root, rounding=ROUNDINGS.get(mode, NEAREST))
    return _operation(compute, type, 1, flushes(suffixes, type))


@instruction("rsqrt", FULL)
def _reciprocal_root(suffixes: Suffixes) -> Operation:
    type, flush = suffixes.type(FULL), suffixes.flag("ftz")
    suffixes.one_of(("approx",))

    def compute(value: Value) -> Value:
        return 1 / np.sqrt(value)

    return _on_high_word(compute, type) if type is F64 and flush else _operation(compute, type, 1, flush)


_ELEMENTARY = {"sin": np.sin, "cos": np.cos, "lg2": np.log2, "ex2": np.exp2, "tanh": np.tanh}


@instruction("sin cos lg2", ("f32",))
@instruction("ex2 tanh", ("f32", *HALVES, *BFLOATS))
def _elementary(suffixes: Suffixes) -> Operation:
    type, function = suffixes.type(FLOATS), _ELEMENTARY[suffixes.name]
    suffixes.one_of(("approx",))
    flush = suffixes.name != "tanh" and type.name not in HALVES and suffixes.flag("ftz")
    # In double precision, so that the last bit does not depend on the host's vector library.
    return _operation(lambda value: function(value, dtype=np.float64).astype(value.dtype), type, 1, flush)


@instruction("abs neg", FLOATS)
def _change_sign(suffixes: Suffixes) -> Operation:
    type, change = suffixes.type(FLOATS), getattr(operator, suffixes.name)
    if type.name in BFLOATS:
        signs = constant(0x8000_8000, type)
        return Operation(
            partial(operator.xor, signs) if change is operator.neg else partial(operator.and_, ~signs), type, (type,)
        )
    return _operation(change, type, 1, flushes(suffixes, type))


@instruction("min max", FLOATS)
def _extreme(suffixes: Suffixes) -> Operation:
    type = suffixes.type(FLOATS)
    choose = floats.minimum_number if suffixes.name == "min" else floats.maximum_number
    keeps_nan, xor_signs, magnitudes = (type is not F64 and suffixes.flag(word) for word in ("NaN", "xorsign", "abs"))

    def of_two(a: Value, b: Value) -> Value:
        chosen = choose(abs(a), abs(b)) if magnitudes else choose(a, b)
        if xor_signs:
            chosen = np.where(np.signbit(a) ^ np.signbit(b), -chosen, chosen)
        invalid = np.isnan(a) | np.isnan(b) if keeps_nan else np.isnan(chosen)
        return np.where(invalid, formats.canonical_nan(chosen), chosen) if possibly(invalid) else chosen

    third = type is F32
    return _operation(lambda *operands: reduce(of_two, operands), type, 2 + third, flushes(suffixes, type), third)


_CLASSES: dict[str, Compute] = {
    "finite": np.isfinite,
    "infinite": np.isinf,
    "number": lambda value: ~np.isnan(value),
    "notanumber": np.isnan,
    "normal": lambda value: np.isfinite(value) & ~floats.is_subnormal(value),  # PTX counts the zeros as normal
    "subnormal": floats.is_subnormal,
}


@instruction("testp", FULL)
def _test_class(suffixes: Suffixes) -> Operation:
    return Operation(_CLASSES[suffixes.one_of(_CLASSES)], PRED, (suffixes.type(FULL),))


plain("copysign", FULL, lambda sign, size: np.copysign(size, sign), None, None)
