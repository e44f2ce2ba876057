"""`cvt`."""

from functools import partial

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ptx.semantics import formats
from wavecheck.backends.ptx.semantics.formats import ROUNDINGS, as_float, element_of
from wavecheck.backends.ptx.semantics.registry import INTEGERS, Compute, Operation, instruction
from wavecheck.backends.ptx.suffixes import Suffixes
from wavecheck.backends.ptx.types import BF16, F32, F64, S32, TYPES, U32, Type, Value, bits_of, join, split
from wavecheck.backends.simt import floats
from wavecheck.backends.simt.floats import NEAREST, Rounding
from wavecheck.backends.simt.minifloats import E2M1, E2M3, E3M2, E4M3, E5M2, Minifloat

_SCALARS = ("u8", "s8", *INTEGERS, "f16", "bf16", "f32", "f64")
_MINIFLOATS = {"e4m3x2": E4M3, "e5m2x2": E5M2, "e2m3x2": E2M3, "e3m2x2": E3M2, "e2m1x2": E2M1}
_SCALES = "ue8m0x2"  # powers of two, as the exponent fields of floats
_TO_INTEGRAL = {f"{name}i": rounding for name, rounding in ROUNDINGS.items()}
_DROPPED_BITS = {"bf16": 16, "tf32": 13}
_LARGEST = {"f16": 65504.0, "bf16": (2 - 2**-7) * 2.0**127, "tf32": (2 - 2**-10) * 2.0**127}
_PACKED_WIDTHS = [f"{kind}{bits}" for kind in "us" for bits in (2, 4, 8, 16)]


@instruction("cvt", (*_SCALARS, "f16x2", "bf16x2", "b32", *_MINIFLOATS, _SCALES))
def _convert(suffixes: Suffixes) -> Operation:
    if "rs" in suffixes.rest:
        raise Unsupported("cvt with stochastic rounding is not supported")
    if suffixes.flag("pack"):
        return _pack(suffixes)
    result = suffixes.type((*_SCALARS, "f16x2", "bf16x2", "tf32", *_MINIFLOATS, _SCALES))
    if result.name in _MINIFLOATS:
        return _pair(_to_minifloat(suffixes, _MINIFLOATS[result.name]), result, suffixes.type(("f32", "f16x2")))
    if result.name == _SCALES:
        return _pair(_to_scale(suffixes), result, suffixes.type(("f32", "bf16x2")))
    if result.name == "f16x2" and suffixes.last_type() in _MINIFLOATS:
        return _from_minifloats(suffixes, result, suffixes.type(_MINIFLOATS))
    if result.name == "bf16x2" and suffixes.flag(_SCALES):
        suffixes.one_of(("rn",))
        return Operation(lambda pair: join(*map(_from_scale, split(pair, 2))), result, (TYPES[_SCALES],))
    source = suffixes.type(_SCALARS if result.name in _SCALARS else ("f32",))
    if (element := element_of(result)) is not result:
        return _pair(_to_float(suffixes, element, source), result, source)
    build = _to_float if not result.is_integer else _between_integers if source.is_integer else _to_integer
    compute = build(suffixes, result, source)
    return Operation(compute, result, (source,), wide_registers=True)


def _pair(convert: Compute, result: Type, source: Type) -> Operation:
    """From a pair of floats, or from two, of which the first becomes the upper half."""
    element = element_of(source)

    def compute(*operands: Value) -> Value:
        halves = operands[::-1] if element is source else [each.view(element.dtype) for each in split(operands[0], 2)]
        low, high = (convert(as_float(each, element)) for each in halves)
        return high << 4 | low if result.bits == 8 else join(low, high)

    return Operation(compute, result, (source,) * (1 + (element is source)))


def _between_integers(suffixes: Suffixes, result: Type, source: Type) -> Compute:
    if not suffixes.flag("sat"):
        bits = result.unsigned.dtype
        return (lambda value: value) if result.bits == source.bits else lambda value: value.astype(bits)
    own, other = np.iinfo(source.dtype), np.iinfo(result.dtype)
    return lambda value: np.clip(value, max(own.min, other.min), min(own.max, other.max)).astype(result.dtype)


def _to_integer(suffixes: Suffixes, result: Type, source: Type) -> Compute:
    rounding, flush = _TO_INTEGRAL[suffixes.one_of(_TO_INTEGRAL)], source is F32 and suffixes.flag("ftz")
    suffixes.flag("sat")  # it saturates in any case
    top_bit = (-1 if result.kind == "s" else 1) << (result.bits - 1)
    nan = top_bit if source is F64 or result.bits == 64 else 0

    def compute(value: Value) -> Value:
        return floats.to_integer(floats.flush(value) if flush else as_float(value, source), result.dtype, rounding, nan)

    return compute


def _to_float(suffixes: Suffixes, result: Type, source: Type) -> Compute:
    stages: list[Compute] = [partial(as_float, type=source)]
    flush = F32 in (result, source) and suffixes.flag("ftz")
    if flush and source is F32:
        stages.append(floats.flush)
    if result is not source:
        stages.append(partial(_round, result=result, rounding=_rounding(suffixes, result, source)))
    elif mode := suffixes.optional(_TO_INTEGRAL):
        stages.append(partial(floats.round_to_integral, rounding=_TO_INTEGRAL[mode]))
    if flush and result is F32:
        stages.append(floats.flush)
    if result.kind == "f" and suffixes.flag("sat"):
        stages.append(formats.saturate)
    if result.name in _LARGEST and suffixes.flag("relu"):
        stages.append(formats.rectify)
    if result.name in _LARGEST and suffixes.flag("satfinite"):
        stages.append(lambda value: np.clip(value, -_LARGEST[result.name], _LARGEST[result.name]))
    if result is BF16:
        stages.append(formats.bfloat_bits)

    def compute(value: Value) -> Value:
        for stage in stages:
            value = stage(value)
        return value

    return compute


def _rounding(suffixes: Suffixes, result: Type, source: Type) -> Rounding:
    """A conversion that can lose precision must say how it rounds."""
    if result.name == "tf32" and suffixes.flag("rna"):
        return Rounding.NEAREST_AWAY
    if source.is_integer or result.bits < source.bits or result.name == "tf32":
        return ROUNDINGS[suffixes.one_of(ROUNDINGS)]
    return ROUNDINGS[suffixes.optional(ROUNDINGS, "rn")] if BF16 in (result, source) else NEAREST


def _round(value: Value, result: Type, rounding: Rounding) -> Value:
    if result.name not in _DROPPED_BITS:
        return floats.convert(value, result.dtype, rounding)
    single = formats.round_to_odd(partial(floats.convert, value, np.float32))
    return formats.drop_bits(single, _DROPPED_BITS[result.name], rounding)


def _to_minifloat(suffixes: Suffixes, format: Minifloat) -> Compute:
    suffixes.one_of(("rn",))
    suffixes.one_of(("satfinite",))
    rectifies = suffixes.flag("relu")

    def compute(value: Value) -> Value:
        code = format.encode(formats.rectify(value) if rectifies else value, saturate=True)
        return np.where(np.isnan(value), format.sign - 1, code).astype(np.uint8)

    return compute


def _from_minifloats(suffixes: Suffixes, result: Type, source: Type) -> Operation:
    suffixes.one_of(("rn",))
    format, rectifies = _MINIFLOATS[source.name], suffixes.flag("relu")

    def compute(pair: Value) -> Value:
        values = [format.decode(code).astype(np.float16) for code in (pair, pair >> source.bits // 2)]
        return join(*(map(formats.rectify, values) if rectifies else values))

    return Operation(compute, result, (source,))


def _to_scale(suffixes: Suffixes) -> Compute:
    upwards, largest = suffixes.one_of(("rz", "rp")) == "rp", 0xFF - suffixes.flag("satfinite")

    def compute(value: Value) -> Value:
        size = bits_of(abs(value))
        code = (size >> 23) + ((size & 0x7F_FFFF != 0) & (size > 0x40_0000) & upwards)
        return np.where(np.isnan(value), 0xFF, np.minimum(code, largest)).astype(np.uint8)

    return compute


def _from_scale(code: Value) -> Value:
    return np.where(code == 0xFF, 0x7FFF, np.maximum(code.astype(np.uint16) << 7, 0x40))


def _pack(suffixes: Suffixes) -> Operation:
    suffixes.one_of(("sat",))
    narrow = suffixes.one_of(_PACKED_WIDTHS)
    bits = int(narrow[1:])
    lowest = -(1 << bits - 1) if narrow[0] == "s" else 0
    sources = [suffixes.type(("s32",)), S32, *([suffixes.type(("b32",))] if bits < 16 else [])]

    def compute(a: Value, b: Value, rest: Value = 0) -> Value:
        high, low = (bits_of(np.clip(x, lowest, lowest + (1 << bits) - 1)) & (1 << bits) - 1 for x in (a, b))
        return (rest << bits | high) << bits | low

    return Operation(compute, U32, tuple(sources))
