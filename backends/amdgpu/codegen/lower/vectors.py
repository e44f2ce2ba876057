"""Moving the parts of vectors and aggregates. An index that is not constant picks by comparing with each position."""

from wavecheck.backends.amdgpu.codegen.lower import integers
from wavecheck.backends.amdgpu.codegen.lower.context import Context
from wavecheck.backends.amdgpu.codegen.lower.values import Value
from wavecheck.backends.amdgpu.codegen.mir import Word
from wavecheck.backends.ir import model as ir
from wavecheck.backends.ir.types import StructType, leaves, member


def _index(context: Context, operand: ir.Value) -> Word:
    return integers.resize(context.b, context.scalar(operand), context.bits(operand.type), 32)[0]


def extract_element(context: Context, instruction: ir.Instruction) -> Value:
    b, vector, index = context.b, context.get(instruction.operands[0]), _index(context, instruction.operands[1])
    if isinstance(index, int):
        return [vector[index % len(vector)]]
    chosen = vector[0]
    for position, element in enumerate(vector[1:], 1):
        chosen = b.select_words(b.compare("eq", index, position), element, chosen)
    return [chosen]


def insert_element(context: Context, instruction: ir.Instruction) -> Value:
    b, (vector, element, position) = context.b, instruction.operands
    new, index = context.scalar(element), _index(context, position)
    return [b.select_words(b.compare("eq", index, at), new, old) for at, old in enumerate(context.get(vector))]


def shuffle(context: Context, instruction: ir.Instruction) -> Value:
    both = context.get(instruction.operands[0]) + context.get(instruction.operands[1])
    return [both[index] if index >= 0 else (0,) * len(both[0]) for index in instruction.indices]


def _member_leaves(instruction: ir.Instruction) -> slice:
    type, start = instruction.operands[0].type, 0
    for index in instruction.indices:
        if isinstance(type, StructType):
            start += sum(len(leaves(field)) for field in type.fields[:index])
        else:
            start += index * len(leaves(member(type, 0)))
        type = member(type, index)
    return slice(start, start + len(leaves(type)))


def extract_value(context: Context, instruction: ir.Instruction) -> Value:
    return context.get(instruction.operands[0])[_member_leaves(instruction)]


def insert_value(context: Context, instruction: ir.Instruction) -> Value:
    value = list(context.get(instruction.operands[0]))
    value[_member_leaves(instruction)] = context.get(instruction.operands[1])
    return value
