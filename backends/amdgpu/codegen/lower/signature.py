"""Where arguments and results travel, and how they are cut into words."""

from collections.abc import Sequence
from typing import TypeAlias

from wavecheck.backends.amdgpu.codegen.convention import ARGUMENT_VGPRS
from wavecheck.backends.amdgpu.codegen.lower import integers
from wavecheck.backends.amdgpu.codegen.lower.context import Context
from wavecheck.backends.amdgpu.codegen.lower.values import (
    Value,
    flatten,
    leaf_bits,
    length,
    pack,
    pieces,
    regroup,
    unpack,
)
from wavecheck.backends.amdgpu.codegen.mir import Register, Word, Words
from wavecheck.backends.amdgpu.codegen.module_info import resolve_aliases
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.integers import align_up
from wavecheck.backends.ir import model as ir
from wavecheck.backends.ir.types import VOID, DataLayout, IntType, Type

Home: TypeAlias = Register | int  # a VGPR, or an offset from the caller's stack pointer

CONVENTIONS = ("ccc", "fastcc", "coldcc")


def check_convention(convention: str) -> None:
    if convention not in CONVENTIONS:
        raise Unsupported(f"the calling convention {convention}")


def _runs(layout: DataLayout, type: Type) -> list[tuple[int, int, int]]:
    """For each scalar or vector: the bits of an element, their number, and the words that they travel in."""
    if type == VOID:
        return []
    leaf_bits(layout, type)
    shapes = [(layout.bits(piece.scalar), length(piece)) for piece, _ in pieces(layout, type)]
    return [(bits, n, (n + 1) // 2 if bits == 16 else n * integers.word_count(bits)) for bits, n in shapes]


def word_count(layout: DataLayout, type: Type) -> int:
    return sum(words for _, _, words in _runs(layout, type))


def to_words(context: Context, type: Type, value: Value, attributes: ir.Attributes) -> Words:
    if isinstance(type, IntType) and ("signext" in attributes or "zeroext" in attributes):
        return integers.extend(context.b, value[0], type.bits, "signext" in attributes)
    words: list[Word] = []
    for bits, count, _ in _runs(context.layout, type):
        words += pack(context.b, value[:count], bits) if bits == 16 else flatten(value[:count])
        value = value[count:]
    return tuple(words)


def from_words(context: Context, type: Type, words: Words) -> Value:
    value: Value = []
    for bits, count, size in _runs(context.layout, type):
        value += unpack(context.b, words[:size], bits, count) if bits == 16 else regroup(words, [bits] * count)
        words = words[size:]
    return value


def parameters_of(site: ir.Call) -> list[ir.Argument]:
    """A direct call also has the attributes of the function's own parameters."""
    callee = resolve_aliases(site.callee)
    if not isinstance(callee, ir.Function) or [a.type for a in callee.arguments] != [a.type for a in site.parameters]:
        return site.parameters
    return [
        ir.Argument(given.type, "", {**declared.attributes, **given.attributes}, given.pointee or declared.pointee)
        for given, declared in zip(site.parameters, callee.arguments, strict=True)
    ]


def byval_alignment(layout: DataLayout, parameter: ir.Argument) -> int:
    assert parameter.pointee
    return int(parameter.attributes.get("align", 0)) or layout.alignment(parameter.pointee)


class ArgumentHomes:
    """Words take the VGPRs in order, and then the stack. A `byval` argument has one home, where its copy starts."""

    def __init__(self, layout: DataLayout, parameters: Sequence[ir.Argument], result: Type, item_ids: bool) -> None:
        self._free = list(reversed(ARGUMENT_VGPRS))
        self.stack_size = 0
        # A result that does not fit in registers is stored through a hidden first argument.
        self.result_pointer = self._next() if word_count(layout, result) > len(ARGUMENT_VGPRS) else None
        self.arguments = [self._homes(layout, parameter) for parameter in parameters]
        self.item_ids = self._next() if item_ids else None

    def _homes(self, layout: DataLayout, parameter: ir.Argument) -> list[Home]:
        if "byval" in parameter.attributes and parameter.pointee:
            return [self._reserve(max(layout.size(parameter.pointee), 4), max(byval_alignment(layout, parameter), 4))]
        return [self._next() for _ in range(word_count(layout, parameter.type))]

    def _next(self) -> Home:
        return self._free.pop() if self._free else self._reserve(4, 4)

    def _reserve(self, size: int, alignment: int) -> int:
        offset = align_up(self.stack_size, alignment)
        self.stack_size = offset + align_up(size, 4)
        return offset
