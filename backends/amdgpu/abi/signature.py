"""Where a call's arguments and results travel, and how values are cut into the dwords that do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from wavecheck.backends.amdgpu.abi.calling import CallingConvention
from wavecheck.backends.amdgpu.isa.model import EXEC
from wavecheck.backends.amdgpu.machine.registers import VGPR
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.integers import align_up
from wavecheck.backends.ir.evaluator.descriptors import FAT_POINTER
from wavecheck.backends.ir.model import Argument, Attributes
from wavecheck.backends.ir.packing import leaf_bytes
from wavecheck.backends.ir.types import (
    BFLOAT,
    HALF,
    DataLayout,
    IntType,
    PointerType,
    Type,
    VectorType,
    element_count,
    members,
)
from wavecheck.backends.ir.variadics import VARIADIC_BUFFER
from wavecheck.backends.simt.sparse import Array
from wavecheck.backends.trials import Leaves


class Part(NamedTuple):
    """Some bits of a leaf, within a dword."""

    leaf: int
    first_bit: int  # in the leaf
    width: int
    shift: int = 0  # in the dword
    widened: Type | None = None  # a 16-bit float that travels as a 32-bit one


Dword = list[Part]


class Passing(NamedTuple):
    """How values are cut into dwords."""

    layout: DataLayout
    passes_bfloat: bool
    packs_pairs: bool  # of 16-bit elements
    widens_floats: bool  # SelectionDAG's way with half and bfloat, where there is no 16-bit arithmetic

    def widens(self, type: Type) -> bool:
        return self.widens_floats and type in (HALF, BFLOAT)


def quieted(bits: Array, type: Type) -> Array:
    """Of a 16-bit float."""
    infinity, quiet_bit = (0x7C00, 0x200) if type == HALF else (0x7F80, 0x40)
    return np.where(bits & 0x7FFF > infinity, bits | quiet_bit, bits)


def _widen(bits: Array, type: Type) -> Array:
    if type == BFLOAT:
        return bits.astype(np.uint32) << 16
    return bits.astype(np.uint16).view(np.float16).astype(np.float32).view(np.uint32)


def _narrow(word: Array, type: Type) -> Array:
    return word >> 16 if type == BFLOAT else word.view(np.float32).astype(np.float16).view(np.uint16)


def _placed(part: Part, leaf: Array) -> Array:
    """A leaf of more than 64 bits comes as its dwords, `[thread, dword]`."""
    bits = leaf[:, part.first_bit // 32] if leaf.ndim > 1 else leaf >> part.first_bit if part.first_bit else leaf
    word = bits.astype(np.uint32)
    return word if part.width == 32 else (word & (1 << part.width) - 1) << part.shift


class Home(NamedTuple):
    """A register, or an offset from the stack pointer."""

    on_stack: bool
    number: int


@dataclass
class Passed:
    """One argument, or the result."""

    type: Type
    attributes: Attributes
    dwords: list[Dword]
    homes: list[Home]
    copy: Type | None = None  # `byval`: what lies at the one home
    lent: Type | None = None  # `byval` in a convention that makes no copy: what the pointer points at

    def homes_of(self, leaf: int) -> list[Home]:
        pairs = zip(self.homes, self.dwords, strict=True)
        return [home for home, parts in pairs if any(part.leaf == leaf for part in parts)]

    def in_scalars(self) -> frozenset[int]:
        """The leaves that travel in SGPRs."""
        pairs = zip(self.homes, self.dwords, strict=True)
        return frozenset(part.leaf for home, parts in pairs if home.number < VGPR for part in parts)

    def cut(self, value: Leaves) -> Iterator[tuple[Array, int]]:
        """Each dword, with the mask of its bits that mean something."""
        size = 4 + max((part.first_bit // 8 for parts in self.dwords for part in parts), default=0)
        value = [leaf_bytes(leaf, size).view(np.uint32) if leaf.dtype == object else leaf for leaf in value]
        for parts in self.dwords:
            if parts[0].widened:
                yield _widen(value[parts[0].leaf], parts[0].widened), 0xFFFF_FFFF
                continue
            word = reduce(or_, (_placed(part, value[part.leaf]) for part in parts))
            mask = sum((1 << part.width) - 1 << part.shift for part in parts)
            if "signext" in self.attributes:
                word |= (word >> (mask.bit_length() - 1)) * np.uint32(~mask & 0xFFFF_FFFF)
            yield word, 0xFFFF_FFFF if {"signext", "zeroext"} & set(self.attributes) else mask

    def join(self, words: Sequence[Array]) -> Leaves:
        """The inverse of `cut`. A narrow scalar keeps the bits above it, so that its extension can be checked."""
        value: dict[int, Array] = {}
        if isinstance(self.type, IntType) and self.type.bits <= 16 and self.homes[0].on_stack:
            # Callees load at most 16 bits from the slot, and GlobalISel's callers store no more.
            unused = 31 if self.type.bits == 1 else 16
            raised = words[0] << unused
            words = [((raised.view(np.int32) if "signext" in self.attributes else raised) >> unused).view(np.uint32)]
        for parts, word in zip(self.dwords, words, strict=True):
            for leaf, first_bit, _, shift, widened in parts:
                wide = (
                    (_narrow(word, widened) if widened else word).astype(object if first_bit >= 64 else np.uint64)
                    >> shift
                    << first_bit
                )
                value[leaf] = value[leaf].astype(np.result_type(value[leaf], wide)) | wide if leaf in value else wide
        return list(value.values())


def dwords_of(passing: Passing, type: Type, first_leaf: int = 0) -> list[Dword]:
    layout = passing.layout
    if type.scalar == BFLOAT and not passing.passes_bfloat:
        raise Unsupported("bfloat arguments before LLVM 18")
    if passing.widens(type):
        return [[Part(first_leaf, 0, 16, widened=type)]]
    if isinstance(type, VectorType) and layout.bits(type.element) == 16 and passing.packs_pairs:
        return [
            [Part(first_leaf + index, 0, 16, index % 2 * 16) for index in range(pair, min(pair + 2, type.count))]
            for pair in range(0, type.count, 2)
        ]
    if isinstance(type, VectorType) and layout.bits(type.element) > 32 and layout.bits(type.element) % 32:
        raise Unsupported("vector arguments whose elements fill no whole number of registers")
    if type.scalar == PointerType(FAT_POINTER):  # AMDGPULowerBufferFatPointers.cpp puts the descriptors first
        pointers = range(first_leaf, first_leaf + element_count(type))
        descriptors = [[Part(leaf, start, 32)] for leaf in pointers for start in range(32, 160, 32)]
        return descriptors + [[Part(leaf, 0, 32)] for leaf in pointers]
    found: list[Dword] = []
    for member in members(type):
        found += dwords_of(passing, member, found[-1][-1].leaf + 1 if found else first_leaf)
    bits = 0 if members(type) else layout.bits(type)
    return found + [[Part(first_leaf, start, min(bits - start, 32))] for start in range(0, bits, 32)]


class CallSignature:
    def __init__(
        self,
        passing: Passing,
        convention: CallingConvention,
        parameters: Sequence[Argument],
        result: Argument,
        *,
        first_in_exec: bool = False,
    ) -> None:
        self._passing, self.convention = passing, convention
        self._sgprs, self._vgprs = list(convention.sgprs), list(convention.vgprs)
        self.stack_size = 0
        self.stack_alignment = 4  # that the arguments need of SP, which a caller provides (LLVM's CCState::HandleByVal)
        dwords = dwords_of(passing, result.type)
        self.result = Passed(
            result.type, result.attributes, dwords, [Home(False, VGPR + n) for n in range(len(dwords))]
        )
        # A result that does not fit in registers is stored through a hidden first argument.
        self.result_pointer = self.next_home() if len(dwords) > convention.result_vgprs else None
        self.arguments = [self._in_exec(parameters[0])] if first_in_exec else []
        self.arguments += map(self._pass, parameters[first_in_exec:])

    def _in_exec(self, parameter: Argument) -> Passed:
        dwords = dwords_of(self._passing, parameter.type)
        return Passed(parameter.type, parameter.attributes, dwords, [Home(False, EXEC + n) for n in range(len(dwords))])

    @property
    def preserved(self) -> frozenset[int]:
        """The convention's callee-saved registers, but for those that hold the result."""
        return self.convention.saved.difference(home.number for home in self.result.homes if not self.result_pointer)

    def next_home(self, *, uniform: bool = False) -> Home:
        if uniform and self._sgprs:
            return Home(False, self._sgprs.pop(0))
        if self._vgprs and (self.convention.is_ordinary or not uniform):
            return Home(False, self._vgprs.pop(0))
        return self._reserve(4, 4)

    def _reserve(self, size: int, alignment: int) -> Home:
        offset = align_up(self.stack_size, alignment)
        self.stack_size, self.stack_alignment = offset + align_up(size, 4), max(self.stack_alignment, alignment)
        return Home(True, offset)

    def _pass(self, parameter: Argument) -> Passed:
        attributes, layout, is_ordinary = parameter.attributes, self._passing.layout, self.convention.is_ordinary
        pointee = parameter.pointee if "byval" in attributes else None
        if pointee and is_ordinary and VARIADIC_BUFFER not in attributes:
            alignment = int(attributes.get("align", 0)) or layout.alignment(pointee)
            home = self._reserve(max(layout.size(pointee), 4), max(alignment, 4))
            return Passed(parameter.type, attributes, [], [home], pointee)
        dwords = dwords_of(self._passing, parameter.type)
        if parameter.type == IntType(1) and not is_ordinary:
            return Passed(parameter.type, attributes, dwords, [self._reserve(4, 4)])
        homes = [self.next_home(uniform="inreg" in attributes) for _ in dwords]
        return Passed(parameter.type, attributes, dwords, homes, lent=pointee)
