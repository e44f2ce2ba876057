"""Turns a recipe for one scalar into a rule for a whole instruction, which may work on vectors."""

from collections.abc import Callable
from typing import TypeAlias

from wavecheck.backends.amdgpu.codegen.lower.context import Context
from wavecheck.backends.amdgpu.codegen.lower.conversions import float_operation
from wavecheck.backends.amdgpu.codegen.lower.floats import Floats
from wavecheck.backends.amdgpu.codegen.lower.values import Value, length
from wavecheck.backends.amdgpu.codegen.mir import Words
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model as ir
from wavecheck.backends.ir.types import IntType

Rule: TypeAlias = Callable[[Context, ir.Instruction], Value]

WIDEST_INTEGER = 2048


class Elementwise:
    """An instruction, with the scalar types of its result and of its first operand."""

    def __init__(self, context: Context, instruction: ir.Instruction) -> None:
        self.context, self.b, self.instruction = context, context.b, instruction
        self.type, self.operand_type = instruction.type.scalar, instruction.operands[0].type.scalar
        self.bits, self.operand_bits = context.bits(self.type), context.bits(self.operand_type)
        if any(isinstance(type, IntType) and type.bits > WIDEST_INTEGER for type in (self.type, self.operand_type)):
            raise Unsupported(f"arithmetic on more than {WIDEST_INTEGER} bits")

    @property
    def sign_operations(self) -> Floats:
        """These need only the width, so they serve bfloat too."""
        if self.operand_bits > 64:
            raise Unsupported(f"this operation on {self.operand_type}")
        return Floats(self.b, self.operand_bits)

    def elements(self) -> list[list[Words]]:
        """The operands of each element. A scalar operand serves them all."""
        operands = [self.context.get(operand) for operand in self.instruction.operands]
        count = length(self.instruction.operands[0].type)
        return [[value[index % len(value)] for value in operands] for index in range(count)]


def each_element(build: Callable[..., Words]) -> Rule:
    """`build(site, *operands)` makes one element."""

    def rule(context: Context, instruction: ir.Instruction) -> Value:
        site = Elementwise(context, instruction)
        return [build(site, *operands) for operands in site.elements()]

    return rule


def each_element_of_pair(build: Callable[..., tuple[Words, Words]]) -> Rule:
    """For a result that is a struct of two scalars or two vectors."""

    def rule(context: Context, instruction: ir.Instruction) -> Value:
        site = Elementwise(context, instruction)
        pairs = [build(site, *operands) for operands in site.elements()]
        return [pair[half] for half in range(2) for pair in pairs]

    return rule


def on_integers(build: Callable[..., Words], *leading: object, operands: int | None = None) -> Rule:
    """`build(builder, *leading, *operands, bits)`. Operands after the first `operands` are only hints."""
    return each_element(lambda site, *values: build(site.b, *leading, *values[:operands], site.operand_bits))


def on_floats(build: Callable[..., Words], in_f32: bool = False) -> Rule:
    """`build(floats, *operands)`."""
    return each_element(lambda site, *values: float_operation(site.b, site.type, build, *values, in_f32=in_f32))
