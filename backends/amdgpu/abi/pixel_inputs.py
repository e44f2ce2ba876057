"""Which of a pixel shader's first vector arguments get registers. LLVM leaves out those that are unused."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.model import Argument, Function
from wavecheck.backends.ir.types import ArrayType, StructType

_PIXEL_INPUTS = 16
_INTERPOLATIONS, _PERSPECTIVES, _POSITION_W = 0x7F, 0xF, 1 << 11
_MOST_DEAD = 3  # inputs that only dead code uses


class PixelInputs(NamedTuple):
    absent: frozenset[Argument] = frozenset()
    first_vgpr: int = 0
    unset: frozenset[Argument] = frozenset()  # these have registers, which hardware does not fill


def pixel_input_choices(function: Function, stated: int | None, filled: int) -> Iterator[PixelInputs]:
    """The likeliest first. `stated` and `filled` are SPI_PS_INPUT_ADDR and _ENA, where this shader has its own."""
    inputs = [each for each in function.arguments if "inreg" not in each.attributes][:_PIXEL_INPUTS]
    if any(isinstance(each.type, StructType | ArrayType) for each in inputs):
        raise Unsupported("a pixel shader with aggregate inputs")
    asked = int(function.attributes.get("InitialPSInputAddr", "0"), 0)
    operands = {operand for each in function.instructions() for operand in each.operands}
    possible = ~asked & (-1 if stated is None else stated)
    used = [1 << index for index, each in enumerate(inputs) if each in operands and possible >> index & 1]
    unset = frozenset(each for index, each in enumerate(inputs) if not filled >> index & 1)
    for dead in (each for count in range(_MOST_DEAD + 1) for each in combinations(used, count)):
        enabled = asked + sum(used) - sum(dead)
        # Hardware needs some interpolation to be on, so LLVM may enable the first, which takes two registers.
        is_forced = not enabled & _INTERPOLATIONS or bool(enabled & _POSITION_W and not enabled & _PERSPECTIVES)
        if not dead or stated in (None, enabled | is_forced):
            absent = frozenset(each for index, each in enumerate(inputs) if not enabled >> index & 1)
            yield PixelInputs(absent, 2 * is_forced, unset)
