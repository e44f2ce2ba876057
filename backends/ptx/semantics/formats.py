"""The float formats that NumPy lacks, and the modifiers that all float instructions share."""

from collections.abc import Callable

import numpy as np

from wavecheck.backends.ptx.suffixes import Suffixes
from wavecheck.backends.ptx.types import TYPES, Type, Value, bits_of
from wavecheck.backends.simt import floats
from wavecheck.backends.simt.floats import Rounding

ROUNDINGS = {"rn": Rounding.NEAREST_EVEN, "rz": Rounding.TOWARD_ZERO, "rm": Rounding.DOWN, "rp": Rounding.UP}
HALVES = ("f16", "f16x2")
BFLOATS = ("bf16", "bf16x2")
FULL = ("f32", "f64")
FLOATS = HALVES + BFLOATS + FULL


def element_of(type: Type) -> Type:
    """The type of each half of a pair; any other type is its own element."""
    return TYPES.get(type.name.removesuffix("x2"), type)


def flushes(suffixes: Suffixes, *types: Type) -> bool:
    """Take `.ftz`, which is for f16 and f32."""
    return any(element_of(type).name in ("f16", "f32") for type in types) and suffixes.flag("ftz")


def canonical_nan(like: Value) -> Value:
    return (~bits_of(like).dtype.type(0) >> 1).view(like.dtype)


def saturate(value: Value) -> Value:
    """Into [0, 1]; a NaN becomes 0."""
    return np.where(value > 0, np.minimum(value, 1), 0)


def rectify(value: Value) -> Value:
    return np.where(np.isnan(value), canonical_nan(value), np.where(value > 0, value, 0))


def round_to_odd(compute: Callable[[Rounding], Value]) -> Value:
    """The f32 result of `compute`, with its last bit set if it is inexact: rounding that again does no harm."""
    inexact = compute(Rounding.DOWN) < compute(Rounding.UP)
    return (bits_of(compute(Rounding.TOWARD_ZERO)) | inexact).view(np.float32)


def drop_bits(value: Value, count: int, rounding: Rounding) -> Value:
    """Round an f32 so that its low `count` bits are zero, as bf16 and tf32 need."""
    bits, low = bits_of(value), (1 << count) - 1
    negative = bits >> 31
    bias = {
        Rounding.NEAREST_EVEN: (low >> 1) + (bits >> count & 1),
        Rounding.NEAREST_AWAY: (low >> 1) + 1,
        Rounding.TOWARD_ZERO: 0,
        Rounding.DOWN: negative * low,
        Rounding.UP: (1 - negative) * low,
    }[rounding]
    return (np.where(np.isnan(value), 0x7FFFFFFF, bits + bias) >> count << count).view(np.float32)


def bfloat_bits(value: Value) -> Value:
    """Of an f32 that is a bf16 already."""
    return (bits_of(value) >> 16).astype(np.uint16)


def as_float(value: Value, type: Type) -> Value:
    """A scalar operand as NumPy can compute with it."""
    return floats.from_bfloat16(value) if type.name == "bf16" else value
