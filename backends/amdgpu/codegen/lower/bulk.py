"""memcpy, memmove and memset. Short ones are unrolled, and the others loop."""

from collections.abc import Callable
from typing import TypeAlias

from wavecheck.backends.amdgpu.codegen.lower import integers, memory
from wavecheck.backends.amdgpu.codegen.lower.builder import MirBuilder
from wavecheck.backends.amdgpu.codegen.lower.context import Context
from wavecheck.backends.amdgpu.codegen.lower.memory import WIDEST, MemoryReference
from wavecheck.backends.amdgpu.codegen.lower.simplify import trailing_zeros
from wavecheck.backends.amdgpu.codegen.lower.values import Value
from wavecheck.backends.amdgpu.codegen.mir import FLAT, Word, Words, constant_of, split_constant
from wavecheck.backends.ir import model as ir

Step: TypeAlias = Callable[[Words, int], None]  # handles some bytes at an offset

UNROLLED_BYTES = 128


def _at(b: MirBuilder, pointer: MemoryReference, offset: Words, unit: int) -> MemoryReference:
    if (known := constant_of(offset)) is not None:
        return pointer.plus(b, known)
    address = integers.add(b, pointer.address, (*offset, 0)[: len(pointer.address)])
    return MemoryReference(address, pointer.access._replace(align=min(pointer.access.align, unit)))


def _sweep(b: MirBuilder, size: Words, step: Step, downwards: bool = False) -> None:
    known = constant_of(size)
    if known is None:
        _loop(b, size, min(1 << trailing_zeros(size[0]), WIDEST), step, downwards)
        return
    looped = known - known % WIDEST if known > UNROLLED_BYTES else 0
    offsets = range(looped, known, WIDEST)
    if looped and not downwards:
        _loop(b, split_constant(looped, integers.word_count(looped.bit_length())), WIDEST, step, False)
    for offset in reversed(offsets) if downwards else offsets:
        step(split_constant(offset, len(size)), min(WIDEST, known - offset))
    if looped and downwards:
        _loop(b, split_constant(looped, integers.word_count(looped.bit_length())), WIDEST, step, True)


def _loop(b: MirBuilder, size: Words, unit: int, step: Step, downwards: bool) -> None:
    zero, stride = (0,) * len(size), split_constant(-unit if downwards else unit, len(size))
    start, end = (size, zero) if downwards else (zero, size)

    def turn(offset: Words) -> tuple[Words, Word]:
        following = integers.add(b, offset, stride)
        step(following if downwards else offset, unit)
        return following, integers.compare_words(b, "ne", following, end)

    def turns() -> Words:
        b.repeat(start, turn)
        return ()

    if constant_of(size):
        turns()
    else:
        b.when(integers.compare_words(b, "ne", size, zero), turns)


def copy(
    b: MirBuilder, destination: MemoryReference, source: MemoryReference, size: Words, downwards: bool = False
) -> None:
    def step(offset: Words, count: int) -> None:
        words = memory.load(b, _at(b, source, offset, count), count)
        memory.store(b, _at(b, destination, offset, count), words, count)

    _sweep(b, size, step, downwards)


def _operands(context: Context, call: ir.Instruction, count: int) -> tuple[list[MemoryReference], Words]:
    """The first `count` arguments, which are pointers, and the size."""
    assert call.call
    volatile, size = bool(context.word(call.operands[3])), call.operands[2]
    places = [
        memory.pointer_to(context, operand, int(parameter.attributes.get("align", 1)), volatile)
        for operand, parameter in zip(call.operands[:count], call.call.parameters, strict=False)
    ]
    return places, integers.extend(context.b, context.scalar(size), context.bits(size.type), False)[:2]


def memcpy(context: Context, call: ir.Instruction) -> Value:
    (destination, source), size = _operands(context, call, 2)
    copy(context.b, destination, source, size)
    return []


def memmove(context: Context, call: ir.Instruction) -> Value:
    b = context.b
    (destination, source), size = _operands(context, call, 2)
    spaces = destination.access.space, source.access.space
    if spaces[0] != spaces[1] and FLAT not in spaces and min(len(destination.address), len(source.address)) == 1:
        return memcpy(context, call)  # they cannot overlap
    to, start = destination.address, source.address
    if len(to) != len(start):  # compare within the segment; if the flat one is elsewhere, either direction is right
        to, start = to[:1], start[:1]
    overtakes = integers.compare_words(b, "gt", to, start)

    def move(downwards: bool) -> Words:
        copy(b, destination, source, size, downwards)
        return ()

    b.when(overtakes, lambda: move(True))
    b.when(b.invert(overtakes), lambda: move(False))
    return []


def memset(context: Context, call: ir.Instruction) -> Value:
    b = context.b
    (destination,), size = _operands(context, call, 1)
    pattern = (b.op("mul", b.zero_extend(context.word(call.operands[1]), 8), 0x01010101),) * (WIDEST // 4)
    _sweep(b, size, lambda offset, count: memory.store(b, _at(b, destination, offset, count), pattern, count))
    return []
