"""Lines of AMDGPU assembly as text to be edited. The assembler's parser says what each one writes."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.isa.model import Instruction, Kind
from wavecheck.backends.amdgpu.processors import default_mcpu, find_processor
from wavecheck.backends.errors import Refusal, Unsupported
from wavecheck.harness.suite.compilation import LlcCompilation

REGISTER = re.compile(r"(?<![\w.$@])([vsa])(?:(\d+)|\[(\d+):(\d+)\])(?![\w@])")

_LETTERS = {Kind.SGPR: "s", Kind.VGPR: "v", Kind.AGPR: "a"}
_OPERAND_END = re.compile(r",\s*(?![^\[(]*[\])])")


class InstructionLine(NamedTuple):
    """Modifiers stay with the last operand."""

    indent: str
    mnemonic: str
    operands: tuple[str, ...]
    instruction: Instruction  # as it was before any edit

    def __str__(self) -> str:
        return f"{self.indent}{self.mnemonic} {', '.join(self.operands)}".rstrip()

    def results(self) -> Iterator[tuple[str, int, bool]]:
        """The letter and the first number of each register that it writes, and whether the old value counts too."""
        for half in filter(None, (self.instruction, self.instruction.dual)):
            is_tied = half.opcode.has("accumulates") or half.opcode.has("writes-in-part")
            written = (operand for _, operand in half.destinations if operand.kind in _LETTERS)
            yield from ((_LETTERS[operand.kind], operand.value, is_tied) for operand in written)


class Reader:
    def __init__(self, mcpu: str, mattr: str = "") -> None:
        """A function may have a wave size of its own, so both are tried."""
        processors = (find_processor(mcpu, f"{mattr},{size}") for size in ("", "-wavefrontsize32,+wavefrontsize64"))
        self._sets = [instruction_set(processor) for processor in processors]

    @classmethod
    def of(cls, compilation: LlcCompilation) -> "Reader":
        """Raises a refusal for another target, or a processor that we do not know."""
        options = compilation.options.resolved(compilation.source)
        if not options.triple.startswith("amdgcn") or compilation.stops_early:
            raise Unsupported("it is not AMDGPU assembly")
        stated = re.search(r'"target-cpu"="([^"]+)"', compilation.source)
        return cls(options.mcpu or (stated[1] if stated else default_mcpu(options.triple)), options.mattr)

    def statement(self, line: str) -> InstructionLine | None:
        """None for a label, a directive or a comment."""
        code = line.partition(";")[0].strip()
        mnemonic, _, operands = code.partition(" ")
        for instructions in self._sets if code else ():
            with suppress(Refusal):
                instruction = instructions.parse(code, _read_expression)
                split = tuple(_OPERAND_END.split(operands.strip())) if operands else ()
                return InstructionLine(line[: line.index(code)], mnemonic, split, instruction)
        return None


def _read_expression(text: str, position: int, primary: bool = False, /) -> tuple[object, int]:
    """Its value does not matter here."""
    end = len(text[:position] + text[position:].partition(",")[0])
    return text[position:end], end


def numbers_of(register: re.Match[str]) -> range:
    return range(int(register[2] or register[3]), int(register[2] or register[4]) + 1)
