"""Which calls of external functions have no side effects, so that a compiler may merge, move or drop them."""

import re
from collections.abc import Collection

from wavecheck.backends.ir.model import Attributes, Instruction
from wavecheck.backends.ir.types import FloatType, PointerType

LENT_BYTES = 64  # of a stack object: what a callee that is handed a pointer reads and writes
# What SelectionDAGBuilder::visitCall may turn into instructions.
_MATH_LIBRARY = re.compile(r"(copysign|fabs|fmin|fmax|sin|cos|sqrt|floor|ceil|nearbyint|rint|round|trunc|log2|exp2)f?")
_RENAMED = {"fmin": "minnum", "fmax": "maxnum"}


def call_attributes(call: Instruction) -> Attributes:
    assert call.call
    return {**(call.callee.attributes if call.callee else {}), **call.call.attributes}


def is_pure(call: Instruction) -> bool:
    return "write" not in call_attributes(call).get("memory", "write")


def stand_in_name(call: Instruction) -> str:
    """Equal for the calls that a compiler could merge."""
    callee = f"@{call.callee.name}" if call.callee else "%pointer"
    return f"{callee}({', '.join(str(each.type) for each in call.operands)})"


def read_arguments(call: Instruction) -> list[int]:
    """The pointers behind which a pure callee may read."""
    reads = "read" in call_attributes(call)["memory"]
    return [index for index, each in enumerate(call.operands) if reads and isinstance(each.type, PointerType)]


def expanded_as(call: Instruction, called: Collection[str]) -> str:
    """The intrinsic that a compiler took a function of the C library for, if the code does not call that."""
    if not call.callee or call.callee.blocks or call.callee.name in called or not is_pure(call):
        return ""
    found = _MATH_LIBRARY.fullmatch(call.callee.name)
    if not found or not isinstance(call.type, FloatType) or {each.type for each in call.operands} != {call.type}:
        return ""
    is_binary = found[1] in ("copysign", "fmin", "fmax")
    return f"llvm.{_RENAMED.get(found[1], found[1])}" * (len(call.operands) == 1 + is_binary)
