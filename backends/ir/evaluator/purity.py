"""Which calls of external functions have no side effects, so that a compiler may merge, move or drop them."""

from wavecheck.backends.ir.model import Attributes, Instruction
from wavecheck.backends.ir.types import PointerType

LENT_BYTES = 64  # of a stack object: what a callee that is handed a pointer reads and writes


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
