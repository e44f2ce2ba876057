"""AMDGPU's buffer descriptors as inputs: which arguments hold one, and well-formed ones to put there."""

import re
from collections.abc import Collection, Iterator

import numpy as np

from wavecheck.backends.ir.model import Argument, Instruction, Scalar, Value
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.ir.types import I32, VectorType
from wavecheck.backends.simt.sparse import Array

DESCRIPTOR_TRAITS = ("gfx10-insts", "gfx11-insts")  # all that `traits` are asked about here
_WORDS = VectorType(I32, 4)
_USES_ONE = re.compile(r"llvm\.amdgcn\.(?:(?:raw|struct)\.(?:atomic\.)?|s\.)buffer\.")
_RECORDS = (0xFFFF_FFFF, 0xFFFF_FFFF, 0x4000_0000, 0x4000_0000, 0x10_0000, 0x1000, 64, 32, 16, 0)
_STRIDES = (4, 16, 64, 0x2000)
_IDENTITY_SWIZZLE = 0xFAC  # DST_SEL
_RAW = 3  # OOB_SELECT


def descriptor_sources(reach: Reach) -> Iterator[tuple[Value, int, int]]:
    """Each argument or load that a word of a descriptor comes from, with its leaf and the number of the word."""
    for each in reach.instructions:
        if each.callee and _USES_ONE.match(each.callee.name):
            words = [operand for operand in each.operands if operand.type == _WORDS]
            yield from _sources(words[-1], range(4), set()) if words else ()  # a prefetch takes a pointer
        elif each.callee and each.callee.name.startswith("llvm.amdgcn.make.buffer.rsrc"):
            yield each.operands[3], 0, 3


def _sources(value: Value, words: Collection[int], seen: set[Value]) -> Iterator[tuple[Value, int, int]]:
    if value in seen:
        return
    seen.add(value)
    if isinstance(value, Argument) or (isinstance(value, Instruction) and value.opcode == "load"):
        yield from ((value, word, word) for word in words)
    elif isinstance(value, Instruction) and value.opcode in ("phi", "select", "freeze"):
        for operand in (each for each in value.operands if each.type == _WORDS):
            yield from _sources(operand, words, seen)
    elif isinstance(value, Instruction) and value.opcode == "insertelement":
        vector, element, index = value.operands
        if isinstance(index, Scalar) and index.bits in words:
            yield element, 0, index.bits
            yield from _sources(vector, set(words) - {index.bits}, seen)


def _flags(traits: Collection[str], selects: Array | int) -> Array:
    """Word 3, for a format of one 32-bit float."""
    if "gfx10-insts" not in traits:
        return np.full(np.shape(selects), _IDENTITY_SWIZZLE | 7 << 12 | 4 << 15)
    resource_level = ("gfx11-insts" not in traits) << 24
    return np.asarray(selects << 28 | _IDENTITY_SWIZZLE | 22 << 12 | resource_level)


def descriptors(
    traits: Collection[str], random: np.random.Generator, bases: Array, trial: Array, is_indexed: bool
) -> Array:
    """uint64 `[word, sample]`. All but the base is the same throughout a trial."""
    count = trial[-1] + 1
    is_strided = random.random(count) < (0.8 if is_indexed else 0.1)
    strides = (random.choice(_STRIDES, count) * is_strided)[trial]
    selects = np.where(is_strided & is_indexed, random.integers(2, size=count), _RAW)[trial]
    words = (
        bases & 0xFFFF_FFFF,
        bases >> 32 | strides << 16,
        random.choice(_RECORDS, count)[trial],
        _flags(traits, selects),
    )
    return np.stack(words).astype(np.uint64)


def descriptor_halves(traits: Collection[str], random: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Words of memory, of which any two make a descriptor: each serves as a base, and as a size with flags."""
    flags = np.uint64(int(_flags(traits, _RAW))) << np.uint64(32)
    return np.asarray(random.integers(1, 256, shape, np.uint64) << np.uint64(24) | flags)
