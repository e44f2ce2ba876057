"""Address arithmetic, and casts between address spaces."""

from wavecheck.backends.amdgpu.codegen.lower import integers
from wavecheck.backends.amdgpu.codegen.lower.context import Context
from wavecheck.backends.amdgpu.codegen.lower.memory import high_bits_of_short_pointers
from wavecheck.backends.amdgpu.codegen.lower.values import Value, length
from wavecheck.backends.amdgpu.codegen.mir import (
    CONSTANT_32BIT,
    FLAT,
    LOCAL,
    ONES,
    PRIVATE,
    Word,
    Words,
    constant_of,
    operand_of,
    split_constant,
    split_offset,
    words_of,
)
from wavecheck.backends.amdgpu.codegen.module_info import address_space
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model as ir
from wavecheck.backends.ir.types import StructType, member

SEGMENT_NULL = ONES
APERTURE_IN_QUEUE = {LOCAL: 0x40, PRIVATE: 0x44}
APERTURE_REGISTER = {LOCAL: "src_shared_base", PRIVATE: "src_private_base"}


def element_pointer(context: Context, instruction: ir.Instruction) -> Value:
    if context.bits(instruction.type) > 64:
        raise Unsupported(f"memory in address space {address_space(instruction.type)}")
    operands = [context.get(operand) for operand in instruction.operands]
    lanes = range(length(instruction.type))
    return [_offset(context, instruction, [value[lane % len(value)] for value in operands]) for lane in lanes]


def _offset(context: Context, instruction: ir.Instruction, operands: list[Words]) -> Words:
    """Constants are added last, where an instruction's offset field can take them."""
    b, layout, type = context.b, context.layout, instruction.element_type
    base, displacement = split_offset(operand_of(operands[0]))
    address = words_of(base)
    for position, (operand, words) in enumerate(zip(instruction.operands[1:], operands[1:], strict=True)):
        if position and isinstance(type, StructType):
            field = constant_of(words) or 0
            displacement, type = displacement + layout.offset(type, field), member(type, field)
            continue
        type = member(type, 0) if position else type
        index = integers.resize(b, words, context.bits(operand.type), 32 * len(address), is_signed=True)
        known = constant_of(index)
        variable, steps = split_offset(operand_of(index)) if known is None else ((0,) * len(address), known)
        displacement += steps * layout.size(type)
        scaled = integers.multiply(b, words_of(variable), split_constant(layout.size(type), len(address)))
        address = integers.add(b, address, scaled)
    return integers.add(b, address, split_constant(displacement, len(address)))


def aperture(context: Context, space: int) -> Word:
    """The high word of the flat addresses that fall in a segment."""
    if not context.b.target.processor.has("aperture-regs"):
        return context.read_constant(context.inputs["queue.ptr"], APERTURE_IN_QUEUE[space])
    return context.b.compute("s_mov_b64", APERTURE_REGISTER[space], words=2)[1]


def cast(context: Context, address: Words, source: int, result: int) -> Words:
    b, widths = context.b, [context.layout.pointer_bits(space) for space in (source, result)]
    if source in (LOCAL, PRIVATE) and result == FLAT:
        is_valid = b.compare("ne", address[0], SEGMENT_NULL)
        return b.select_words(is_valid, (address[0], aperture(context, source)), (0, 0))
    if source == FLAT and result in (LOCAL, PRIVATE):
        return (b.select(integers.compare_words(b, "ne", address, (0, 0)), address[0], SEGMENT_NULL),)
    if source == CONSTANT_32BIT and widths[1] == 64:
        return address[0], high_bits_of_short_pointers(context)
    if widths[0] == 64 and (widths[1] == 64 or result == CONSTANT_32BIT):
        return address[: widths[1] // 32]
    raise Unsupported(f"a cast from address space {source} to {result}")
