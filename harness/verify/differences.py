"""A way in which the code and the IR disagree, and how its values are printed."""

from dataclasses import dataclass

import numpy as np

from wavecheck.backends.ir.evaluator.interface import Expected
from wavecheck.backends.ir.model import Attributes
from wavecheck.backends.ir.types import DataLayout, FloatType, IntType, Type
from wavecheck.backends.trials import Space
from wavecheck.harness.verify.values import FRACTION_BITS, float_values


@dataclass
class Difference:
    reason: str  # the kind, with no values in it
    trial: int
    thread: int | None  # of the reference's trials
    lines: list[str]
    leaf: int | None = None  # of the result, if that is what differs
    byte: tuple[Space, int] | None = None  # likewise
    is_surplus: bool = False  # the code does more, after all that the IR does


def extended(expected: Expected, attributes: Attributes, width: int) -> Expected:
    """What `signext` or `zeroext` promises of the whole register."""
    type = expected.type
    if not isinstance(type, IntType) or type.bits >= width or not {"signext", "zeroext"} & set(attributes):
        return expected
    own, above = np.uint64((1 << type.bits) - 1), np.uint64((1 << width) - (1 << type.bits))
    signs = expected.bits >> np.uint64(type.bits - 1) & np.uint64("signext" in attributes)
    whole = expected.pinned & own == own
    return Expected(IntType(width), expected.bits & own | signs * above, expected.pinned & own | whole * above)


def show_value(layout: DataLayout, type: Type, bits: int) -> str:
    width = layout.bits(type)
    bits &= (1 << width) - 1
    digits = f"{bits:#0{(width + 3) // 4 + 2}x}"
    if isinstance(type, FloatType) and type in FRACTION_BITS:
        value = float_values(type, np.array([bits], np.uint64))[0]
        return f"{digits} ({value if type.bits == 64 else np.float32(value)!s})"
    if isinstance(type, IntType):
        signed = bits - (bits >> (width - 1) << width)
        return str(bits) if bits < 10 else f"{digits} ({signed})" if abs(signed) <= 1 << 16 else digits
    return digits


def show_expected(layout: DataLayout, expected: Expected, index: int) -> str:
    shown, mask = show_value(layout, expected.type, int(expected.bits[index])), (1 << layout.bits(expected.type)) - 1
    pinned = int(expected.pinned[index]) & mask
    return shown if pinned == mask else f"{shown} under mask {pinned:#x}"
