"""The instructions that give a carry and an overflow: `add`, `addp`, `sub`, `mad` and `madp`.

Each has two meanings: that of an sm_1x GPU, and that of GPGPU-Sim.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from wavecheck.backends.ptx.plus.flags import CARRY, OVERFLOW
from wavecheck.backends.ptx.semantics import formats
from wavecheck.backends.ptx.semantics.integer import PRODUCTS, add_with_carry, multiply_wide
from wavecheck.backends.ptx.semantics.registry import INTEGERS, Compute
from wavecheck.backends.ptx.suffixes import Suffixes
from wavecheck.backends.ptx.types import F32, F64, U64, Type, Value, bits_of
from wavecheck.backends.simt import floats
from wavecheck.backends.simt.floats import Rounding

_FLOATS = ("f16", "f32", "f64")
_NO_FLAGS = np.uint64(0)


@dataclass(frozen=True)
class Flagged:
    """`compute` takes the sources and a condition code. It gives the result, and the bits C and O of a new code."""

    compute: Compute
    type: Type  # of the result, as the flags see it
    sources: tuple[Type, ...]
    stored: Type  # of what `compute` gives: GPGPU-Sim keeps the bits of a sum that lie above its type


def _sign(value: Value) -> Value:
    return bits_of(value) >> value.dtype.itemsize * 8 - 1 != 0


def _overflow(a: Value, b: Value, total: Value) -> Value:
    return (_sign(a) == _sign(b)) & (_sign(a) != _sign(total))


def hardware_sum(a: Value, b: Value, carry: Value, saturates: bool = False) -> tuple[Value, Value]:
    """The adder knows no signedness, and always gives both flags."""
    total, carry = add_with_carry(a, b, carry)
    overflow = _overflow(a, b, total)
    if saturates:
        total = np.where(overflow, (~total.dtype.type(0) >> 1) + _sign(a), total)
    return total, carry * CARRY | overflow * OVERFLOW


def simulator_sum(a: Value, b: Value, extra: Value, type: Type) -> tuple[Value, Value]:
    total = bits_of(a).astype(np.uint64) + bits_of(b) + extra
    if type.bits == 64:
        return total, _NO_FLAGS
    overflow = _overflow(a, b, total.astype(type.unsigned.dtype)) & (type.kind == "s")
    return total, (total >> type.bits & 1) * CARRY | overflow * OVERFLOW


def _rounding(suffixes: Suffixes, type: Type, simulated: bool) -> Rounding:
    modes = formats.ROUNDINGS if type is F64 and not simulated else ("rn", "rz")
    return formats.ROUNDINGS[suffixes.optional(modes, "rn")]


def _on_floats(compute: Compute, type: Type, count: int, saturates: bool, flushes: bool) -> Flagged:
    def flagged(*operands: Value) -> tuple[Value, Value]:
        result = floats.flush(compute(*map(floats.flush, operands[:count]))) if flushes else compute(*operands[:count])
        return formats.saturate(result) if saturates else result, _NO_FLAGS

    return Flagged(flagged, type, (type,) * count, type)


def addition(suffixes: Suffixes, simulated: bool) -> Flagged:
    type, subtracts = suffixes.type(("u8", "s8", *INTEGERS, *_FLOATS)), suffixes.name == "sub"
    rounding = _rounding(suffixes, type, simulated)
    saturates, flushes = (suffixes.flag(word) and not simulated for word in ("sat", "ftz"))
    if type.kind == "f":
        combine = partial(floats.subtract if subtracts else floats.add, rounding=rounding)
        return _on_floats(combine, type, 2, saturates, flushes)

    def on_hardware(a: Value, b: Value, code: Value) -> tuple[Value, Value]:
        return (
            hardware_sum(a, ~b, np.True_, saturates) if subtracts else hardware_sum(a, b, code & CARRY != 0, saturates)
        )

    def in_simulator(a: Value, b: Value, code: Value) -> tuple[Value, Value]:
        # It adds the carry bit where it stands in the code, so a carry is worth 4.
        return simulator_sum(a, ~b, np.uint64(1), type) if subtracts else simulator_sum(a, b, code & CARRY, type)

    return (
        Flagged(in_simulator, type, (type, type), U64) if simulated else Flagged(on_hardware, type, (type, type), type)
    )


def multiply_add(suffixes: Suffixes, simulated: bool) -> Flagged:
    type = suffixes.type(("u16", "s16", "u32", "s32") if suffixes.name == "madp" else (*INTEGERS, "f32", "f64"))
    rounding, saturates = _rounding(suffixes, type, simulated), suffixes.flag("sat")
    if type.kind == "f":
        fused = not simulated and (type is F64 or suffixes.name == "fma")
        of_product = Rounding.TOWARD_ZERO if type is F32 and not simulated else rounding

        def compute(a: Value, b: Value, c: Value) -> Value:
            return (
                floats.fma(a, b, c, rounding) if fused else floats.add(floats.multiply(a, b, of_product), c, rounding)
            )

        return _on_floats(compute, type, 3, saturates, suffixes.flag("ftz") and not simulated)
    half = suffixes.one_of(("lo", "hi") if type.bits == 64 else PRODUCTS)
    result = type.resized(type.bits * 2) if half == "wide" else type

    def on_integers(a: Value, b: Value, c: Value, code: Value) -> tuple[Value, Value]:
        carry = code & CARRY != 0
        total, flags = hardware_sum(PRODUCTS[half](a, b), c, carry, saturates and not simulated)
        if simulated and type.bits == 16:
            wide, carry = add_with_carry(multiply_wide(a, b), c.astype(np.uint32), carry)
            return total, (_sign(wide) if type.kind == "s" else carry) * CARRY
        return total, _NO_FLAGS if simulated else flags

    return Flagged(on_integers, result, (type, type, result), result)
