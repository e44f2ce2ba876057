"""How IR values are held: a tuple of words for each scalar in them. An i1 is a word too, until it is tested."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from wavecheck.backends.amdgpu.codegen.lower import integers
from wavecheck.backends.amdgpu.codegen.lower.builder import MirBuilder
from wavecheck.backends.amdgpu.codegen.mir import Word, Words, definition_of
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.types import ArrayType, DataLayout, StructType, Type, VectorType, leaves, members

Value: TypeAlias = list[Words]

MAX_VALUE_BITS = 1 << 17


def leaf_bits(layout: DataLayout, type: Type) -> list[int]:
    if layout.bits(type) > MAX_VALUE_BITS:
        raise Unsupported(f"a value of more than {MAX_VALUE_BITS // 8} bytes")
    widths = [layout.bits(leaf) for leaf in leaves(type)]
    if not all(widths):
        raise Unsupported(f"a value of type {type}")
    return widths


def flatten(value: Value) -> Words:
    return tuple([word for leaf in value for word in leaf])


def regroup(words: Sequence[Word], widths: Sequence[int]) -> Value:
    """The inverse of `flatten`."""
    supply = iter(words)
    return [tuple([next(supply) for _ in range(integers.word_count(bits))]) for bits in widths]


def pieces(layout: DataLayout, type: Type, offset: int = 0) -> Iterator[tuple[Type, int]]:
    """The scalars and vectors in a type, with their offsets. Each is one run of bits."""
    if isinstance(type, StructType | ArrayType):
        for index, member in enumerate(members(type) if layout.bits(type) else ()):
            yield from pieces(layout, member, offset + layout.offset(type, index))
    else:
        yield type, offset


def length(type: Type) -> int:
    return type.count if isinstance(type, VectorType) else 1


def pack(b: MirBuilder, value: Value, bits: int) -> Words:
    """Lay elements of `bits` bits end to end."""
    if len(value) == 1 or bits % 32 == 0:
        return flatten(value)
    fields: list[list[tuple[Word, int, int]]] = [[] for _ in range(integers.word_count(bits * len(value)))]
    for index, leaf in enumerate(value):
        for start, word in zip(range(0, bits, 32), leaf, strict=True):
            (home, shift), width = divmod(index * bits + start, 32), min(bits - start, 32)
            fields[home].append((word, shift, min(width, 32 - shift)))
            if shift + width > 32:
                fields[home + 1].append((b.op("lshr", word, 32 - shift), 0, shift + width - 32))
    return tuple([_join(b, word_fields) for word_fields in fields])


def _join(b: MirBuilder, fields: list[tuple[Word, int, int]]) -> Word:
    """One word from its fields, each with a shift and a width."""
    whole = fields[0][0]
    if all((cut := definition_of(word, "lshr")) and cut.uses == [whole, shift] for word, shift, _ in fields[1:]):
        return whole
    joined = b.op("shl", *fields[-1][:2])
    for word, shift, width in fields[:-1]:
        joined = b.op("or", joined, b.op("shl", b.zero_extend(word, width), shift))
    return joined


def unpack(b: MirBuilder, words: Words, bits: int, count: int) -> Value:
    """The inverse of `pack`."""

    def field(position: int, width: int) -> Word:
        home, shift = divmod(position, 32)
        return integers.funnel(b, words[home + 1] if shift + width > 32 else 0, words[home], shift)

    return [
        tuple([field(index * bits + start, min(bits - start, 32)) for start in range(0, bits, 32)])
        for index in range(count)
    ]
