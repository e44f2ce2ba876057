"""Loads and stores of any size and alignment, as accesses that the hardware has."""

from collections.abc import Iterator
from typing import NamedTuple

from wavecheck.backends.amdgpu.codegen.lower import integers
from wavecheck.backends.amdgpu.codegen.lower.builder import MirBuilder
from wavecheck.backends.amdgpu.codegen.lower.context import Context
from wavecheck.backends.amdgpu.codegen.lower.values import Value, leaf_bits, length, pack, pieces, unpack
from wavecheck.backends.amdgpu.codegen.mir import (
    CONSTANT,
    CONSTANT_32BIT,
    FLAT,
    GLOBAL,
    LOCAL,
    ONES,
    PRIVATE,
    Effect,
    MemOperand,
    Word,
    Words,
    operand_of,
    split_constant,
)
from wavecheck.backends.amdgpu.codegen.module_info import address_space
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model as ir
from wavecheck.backends.ir.types import Type

WIDEST = 16


class MemoryReference(NamedTuple):
    address: Words
    access: MemOperand

    def plus(self, b: MirBuilder, offset: int) -> "MemoryReference":
        if not offset:
            return self
        address = integers.add(b, self.address, split_constant(offset, len(self.address)))
        return MemoryReference(address, self.access._replace(align=min(self.access.align, offset & -offset)))


def pointer_to(context: Context, value: ir.Value, align: int, volatile: bool = False) -> MemoryReference:
    space, address = address_space(value.type), context.scalar(value)
    if space == CONSTANT_32BIT:
        space, address = CONSTANT, (*address, high_bits_of_short_pointers(context))
    if space not in (FLAT, GLOBAL, LOCAL, CONSTANT, PRIVATE):
        raise Unsupported(f"memory in address space {space}")
    return MemoryReference(
        address, MemOperand(space, max(align, 1), volatile=volatile, invariant=space == CONSTANT and not volatile)
    )


def high_bits_of_short_pointers(context: Context) -> int:
    try:
        return int(context.function.attributes.get("amdgpu-32bit-address-high-bits", "0"), 0) & ONES
    except ValueError:
        raise Unsupported("cannot read the attribute amdgpu-32bit-address-high-bits") from None


def _split(access: MemOperand, size: int, has_flat_scratch: bool) -> Iterator[tuple[int, int]]:
    """The offset and size of each access that it takes."""
    offset = 0
    while offset < size:
        align = min(access.align, offset & -offset or WIDEST)
        if align < 4 or size - offset < 4:
            step = 2 if min(align, size - offset) >= 2 else 1
        else:
            limits = {PRIVATE: WIDEST if has_flat_scratch else 4, LOCAL: align, FLAT: align}  # flat may be in LDS
            widest = limits.get(access.space, WIDEST)
            step = min(widest, WIDEST, (size - offset) // 4 * 4)
        yield offset, step
        offset += step


def _parts(b: MirBuilder, pointer: MemoryReference, size: int) -> list[tuple[int, Words, MemOperand]]:
    steps = _split(pointer.access, size, b.target.has_flat_scratch)
    parts = [(offset, step, pointer.plus(b, offset)) for offset, step in steps]
    return [(offset, part.address, part.access._replace(size=step)) for offset, step, part in parts]


def load(b: MirBuilder, pointer: MemoryReference, size: int) -> Words:
    if pointer.access.invariant and pointer.access.space == CONSTANT and pointer.access.align >= 4:
        size += -size % 4  # the scalar unit reads whole words
    words: list[Word] = [0] * integers.word_count(8 * size)
    for offset, address, access in _parts(b, pointer, size):
        effect = Effect.ORDERED if access.is_ordered else Effect.PINNED if access.invariant else Effect.READS
        loaded = b.compute("load", operand_of(address), words=(access.size + 3) // 4, effect=effect, access=access)
        if access.size < 4:
            loaded[0].zeros = ONES << 8 * access.size & ONES
        for index, word in enumerate(loaded, offset // 4):
            words[index] = b.op("or", words[index], b.op("shl", word, offset % 4 * 8))
    return tuple(words)


def store(b: MirBuilder, pointer: MemoryReference, words: Words, size: int) -> None:
    for offset, address, access in _parts(b, pointer, size):
        first, *rest = words[offset // 4 : (offset + access.size + 3) // 4]
        data = operand_of((b.op("lshr", first, offset % 4 * 8), *rest))
        effect = Effect.ORDERED if access.is_ordered else Effect.WRITES
        b.emit("store", uses=[operand_of(address), data], effect=effect, access=access)


def load_value(context: Context, pointer: MemoryReference, type: Type) -> Value:
    b, value = context.b, []
    leaf_bits(context.layout, type)
    for piece, offset in pieces(context.layout, type):
        words = load(b, pointer.plus(b, offset), context.layout.store_size(piece))
        value += unpack(b, words, context.bits(piece), length(piece))
    return value


def store_value(context: Context, pointer: MemoryReference, type: Type, value: Value) -> None:
    b, leaves = context.b, iter(value)
    if pointer.access.space == CONSTANT:
        raise Unsupported("a store to the constant address space")
    for piece, offset in pieces(context.layout, type):
        words = pack(b, [next(leaves) for _ in range(length(piece))], context.bits(piece))
        if (bits := context.layout.bits(piece)) % 8:
            words = integers.extend(b, words, bits, False)
        store(b, pointer.plus(b, offset), words, context.layout.store_size(piece))
