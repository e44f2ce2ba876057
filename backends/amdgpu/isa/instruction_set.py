"""A processor's instructions, between text, `Instruction` and bytes."""

from collections.abc import Collection
from functools import cache

from wavecheck.backends.amdgpu.isa.codec import Codec, fixups
from wavecheck.backends.amdgpu.isa.cursor import ExpressionReader, read_symbol
from wavecheck.backends.amdgpu.isa.model import Instruction, Kind, Opcode, SymbolicField
from wavecheck.backends.amdgpu.isa.opcodes import Opcodes
from wavecheck.backends.amdgpu.isa.parser import Parser
from wavecheck.backends.amdgpu.isa.printer import format_instruction
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.integers import signed


class InstructionSet:
    def __init__(self, processor: Processor) -> None:
        self.processor = processor
        self._opcodes = Opcodes(processor)
        self._parser = Parser(processor, self._opcodes)
        self._codec = Codec(processor, self._opcodes)

    def parse(self, text: str, read_expression: ExpressionReader | None = None) -> Instruction:
        """One statement, with no label or comment. A refusal's place has the column alone.

        `read_expression` is called only for what is not a plain number or register.
        """
        return self._parser.parse(text, read_expression or read_symbol)

    def encode(self, instruction: Instruction) -> bytes:
        """The field of a symbolic operand is left zero."""
        return self._codec.encode(instruction)

    def encode_as_shown(self, instruction: Instruction) -> bytes:
        """For `--disassemble -show-encoding`, where llvm-mc encodes what it prints rather than what it read."""
        return self._codec.encode_as_shown(instruction)

    def fixups(self, instruction: Instruction) -> list[SymbolicField]:
        return list(fixups(instruction))[:1]  # operands that are symbolic share the literal

    def decode(self, data: bytes) -> Instruction | None:
        """The instruction that `data` begins with, if there is one."""
        return self._codec.decode(data)

    def format(self, instruction: Instruction) -> str:
        return format_instruction(self.processor, instruction)

    def branch_offset(self, instruction: Instruction) -> int | None:
        """How many bytes a branch's target is from the start of the instruction."""
        for slot, operand in zip(instruction.opcode.slots, instruction.operands, strict=True):
            if slot.syntax == "branch" and operand.kind is Kind.IMMEDIATE:
                return instruction.size + 4 * signed(operand.value, 16)
        return None

    @property
    def mnemonics(self) -> Collection[str]:
        return self._opcodes.mnemonics

    def spelling(self, operation: str) -> str | None:
        """This processor's mnemonic for an operation, if it has it."""
        return self._opcodes.spelling(operation)

    def opcodes(self, mnemonic: str) -> tuple[Opcode, ...]:
        """Every form of a mnemonic that has no suffix."""
        return self._opcodes.named(mnemonic)


@cache
def instruction_set(processor: Processor) -> InstructionSet:
    return InstructionSet(processor)
