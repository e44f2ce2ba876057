"""Instructions that hardware approximates. We compute them in float64, well within its stated error."""

from dataclasses import replace
from functools import cache

import numpy as np

from wavecheck.backends.amdgpu.machine.alu.registry import (
    F16,
    F32,
    F64,
    OPERATIONS,
    U32,
    DataType,
    Denormals,
    family,
    operation,
)
from wavecheck.backends.simt.terms import Value, lookup

APPROXIMATIONS = {
    "v_rcp_{}": lambda a: 1 / a,
    "v_sqrt_{}": lambda a: np.sqrt(a),
    "v_rsq_{}": lambda a: (1 / np.sqrt(a, dtype=np.float64)).astype(a.dtype),
    "v_exp_{} v_exp_legacy_{}": lambda a: np.exp2(a, dtype=np.float64).astype(a.dtype),
    "v_log_{} v_log_legacy_{}": lambda a: np.log2(a, dtype=np.float64).astype(a.dtype),
}
for mnemonics, function in APPROXIMATIONS.items():
    rule = Denormals.ALWAYS if mnemonics.startswith(("v_rcp", "v_exp")) else Denormals.SOURCES_ALWAYS
    family(mnemonics, (F32,), 1, denormals=rule, approximate=True)(function)
    family(mnemonics, (F16, F64), 1, approximate=True)(function)
operation("v_rcp_iflag_f32", F32, result=F32, denormals=Denormals.ALWAYS, approximate=True)(lambda a: 1 / a)


def define_bounded(name: str, kind: DataType, bound: float) -> None:
    """gfx6's forms that give `bound`, with the sign, in place of an infinity."""
    plain = OPERATIONS[f"v_{name.partition('_')[0]}_{kind.name}"]

    def bounded(a: Value) -> Value:
        result = plain.function(a)
        return np.where(np.isinf(result), np.copysign(bound, result), result)

    OPERATIONS[f"v_{name}_{kind.name}"] = replace(plain, function=bounded)


for kind in (F32, F64):
    for name in ("rcp_clamp", "rsq_clamp", "log_clamp"):
        define_bounded(name, kind, float(np.finfo(kind.dtype).max))
define_bounded("rcp_legacy", F32, 0.0)
define_bounded("rsq_legacy", F32, 0.0)


def within_half_turn(turns: Value) -> Value:
    wide = turns.astype(np.float64)
    return wide - np.rint(wide)


@family("v_sin_{}", (F16, F32), 1, costly=True, approximate=True)
def sine(turns: Value) -> Value:
    angle = within_half_turn(turns)
    folded = np.where(np.abs(angle) > 0.25, np.copysign(0.5, angle) - angle, angle)  # so half a turn gives exactly 0
    return np.where(turns == 0, turns, np.sin(2 * np.pi * folded).astype(turns.dtype))


@family("v_cos_{}", (F16, F32), 1, costly=True, approximate=True)
def cosine(turns: Value) -> Value:
    return np.sin(2 * np.pi * (0.25 - np.abs(within_half_turn(turns)))).astype(turns.dtype)


TWO_OVER_PI_BITS = 1201


@cache
def two_over_pi_windows() -> Value:
    """For each bit position in the fraction of 2/pi, the 53 bits that start there."""
    one = 1 << (TWO_OVER_PI_BITS + 64)

    def arctangent_of_inverse(n: int) -> int:
        return sum((-1) ** k * (one // n ** (2 * k + 1)) // (2 * k + 1) for k in range(TWO_OVER_PI_BITS // 4))

    pi = 16 * arctangent_of_inverse(5) - 4 * arctangent_of_inverse(239)
    fraction = (2 * one << TWO_OVER_PI_BITS) // pi
    windows = ((fraction << start + 53) >> TWO_OVER_PI_BITS for start in range(TWO_OVER_PI_BITS + 1))
    return np.array([window % (1 << 53) for window in windows], np.float64)


@operation("v_trig_preop_f64", F64, U32, result=F64)
def segment_of_two_over_pi(angle: Value, segment: Value) -> Value:
    """The bits of 2/pi that matter when reducing `angle`, scaled up for huge angles so that they stay normal."""
    exponent = ((angle.view(np.uint64) >> 52) & 0x7FF).astype(np.int32)
    start = (segment & 31).astype(np.int32) * 53 + np.maximum(exponent - 1077, 0)
    window = lookup(two_over_pi_windows(), np.minimum(start, TWO_OVER_PI_BITS).astype(np.uint32))
    return np.ldexp(window, -53 - start + 128 * (exponent >= 1968))
