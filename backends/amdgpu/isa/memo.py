"""Remembers instructions by their bytes, as most come up again and again. So loaded code is decoded only once."""

from collections.abc import Callable
from functools import lru_cache
from typing import Generic, TypeVar

from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.isa.model import Instruction
from wavecheck.backends.amdgpu.processors import Processor

LONGEST_INSTRUCTION = 20
_MOST_REMEMBERED = 1 << 14

Derived = TypeVar("Derived")


class InstructionMemo(Generic[Derived]):
    """Gives what `derive` makes of the instruction that some bytes begin with, if there is one."""

    def __init__(self, decode: Callable[[bytes], Instruction | None], derive: Callable[[Instruction], Derived]) -> None:
        self._decode, self._derive = decode, derive
        self._known: dict[bytes, Derived] = {}

    def __call__(self, data: bytes) -> Derived | None:
        known = self._known
        found = known.get(data[:4]) or known.get(data[:8]) or known.get(data[:12])
        if found is None and (instruction := self._decode(data)):
            if len(known) > _MOST_REMEMBERED:
                known.clear()
            found = known[data[: instruction.size]] = self._derive(instruction)
        return found


@lru_cache(maxsize=16)
def hardware_decoder(processor: Processor) -> InstructionMemo[Instruction]:
    """Hardware ignores the destination field of a DS instruction that has none, though llvm-mc refuses it."""
    isa = instruction_set(processor)

    def decode(data: bytes) -> Instruction | None:
        if instruction := isa.decode(data):
            return instruction
        cleared = isa.decode(data[:7] + bytes(1))
        return cleared if cleared and cleared.opcode.encoding == "DS" and not cleared.destinations else None

    return InstructionMemo(decode, lambda instruction: instruction)
