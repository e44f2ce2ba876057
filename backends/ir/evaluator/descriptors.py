"""AMDGPU's buffer descriptors, and the pointers that hold one: address spaces 7, 8 and 9 (AMDGPUUsage.rst).

The manuals' range checks differ by generation, and leave corners unclear. So an access counts only if every reading
puts all of it in range, or every reading puts all of it out of range. Then a load gives zero and a store vanishes.
"""

from typing import NamedTuple

import numpy as np

from wavecheck.backends.ir import types
from wavecheck.backends.ir.evaluator.frame import Frame, any_open, in_any_element
from wavecheck.backends.ir.evaluator.values import Elements, concatenate, reinterpret, stretch
from wavecheck.backends.simt.sparse import Array

FAT_POINTER, RESOURCE, STRIDED_POINTER = 7, 8, 9
ZERO = Elements.of(32, 0)
_LARGEST_CONSTANT = 4096
_ADD_TID, _TYPE, _STRIDE_SCALE = 1 << 23, 3 << 30, 3 << 18  # in word 3


class BufferAddress(NamedTuple):
    descriptor: Elements  # four dwords
    record: Elements | None  # the index of one; None for a raw access
    offset: Elements
    scalar_offset: Elements = ZERO
    may_be_scalar: bool = False  # s_buffer_load has a range check of its own


def is_buffer_pointer(frame: Frame, space: int) -> bool:
    return space in (FAT_POINTER, STRIDED_POINTER) and space not in frame.run.address_map.spaces


def unpacked(pointer: Elements) -> BufferAddress:
    """The offset is lowest, then comes a strided pointer's index, then the descriptor."""
    dwords = reinterpret(pointer, 32)
    index = dwords.element(1) if len(dwords.bits) > 5 else None
    return BufferAddress(dwords.rearranged(lambda part: part[-4:]), index, dwords.element(0))


def widened_pointer(frame: Frame, pointer: Elements, type: types.Type) -> Elements:
    """A cast to a fatter pointer: what it lacked is zero."""
    dwords = reinterpret(pointer, 32)
    each = pointer.width // 32
    rows = []
    for start in range(0, len(dwords.bits), each):
        low = [dwords.element(start + row) for row in range(each - 4)]
        high = [dwords.element(start + row) for row in range(each - 4, each)]
        rows += [*low, *[ZERO] * (frame.layout.bits(type.scalar) // 32 - each), *high]
    return reinterpret(concatenate(rows), frame.layout.bits(type.scalar))


class _Descriptor:
    """Its fields, by thread."""

    def __init__(self, frame: Frame, words: Elements) -> None:
        self.traits = traits = frame.run.environment.traits
        low, high, self.records, self.flags = stretch(words.bits, (4, frame.run.threads.count)).astype(np.int64)
        self.base, self.stride = low | (high & 0xFFFF) << 32, high >> 16 & 0x3FFF
        special = _ADD_TID | _TYPE | _STRIDE_SCALE * ("gfx12-insts" in traits)
        self.is_plain = (high >> 30 == 0) & (self.flags & special == 0)
        format_bits = 0x3F << 12 if "gfx11-insts" in traits else 0x7F << 12 if "gfx10-insts" in traits else 0xF << 15
        self.is_bound = self.flags & format_bits != 0

    def readings(self, is_indexed: bool, index: Array, end: Array, scalar_offset: Array) -> list[Array]:
        """Whether the byte before an offset is in range, by each reading of the manual."""
        in_bytes = [end <= self.records, end + scalar_offset <= self.records]
        in_records = index < self.records
        if "gfx10-insts" in self.traits:  # by OOB_SELECT
            in_stride = in_records & (end <= self.stride)
            in_record = [in_stride, np.where(self.stride, in_stride, in_bytes[0])]
            return [
                np.choose(self.flags >> 28 & 3, [record, in_records, self.records != 0, raw])
                for record, raw in zip(in_record, in_bytes, strict=True)
            ]
        if "gfx8-insts" in self.traits and "gfx9-insts" not in self.traits:
            return [end + index * self.stride + more <= self.records for more in (0, scalar_offset)]
        counts_records = (self.stride != 0) & (is_indexed or "gfx9-insts" not in self.traits)
        return [np.where(counts_records, in_records, raw) for raw in in_bytes]


def resolve(frame: Frame, address: BufferAddress, size: int, mask: Array) -> tuple[Elements, Array]:
    """The global pointer of each thread, and those of a mask for which it is in range."""
    descriptor, parts = _Descriptor(frame, address.descriptor), (address.record or ZERO, *address[2:4])
    index, offset, scalar_offset = (stretch(each.bits, (1, len(mask)))[0].astype(np.int64) for each in parts)

    def readings(end: Array) -> list[Array]:
        found = descriptor.readings(address.record is not None, index, end, scalar_offset)
        scalar = end <= descriptor.records * np.maximum(descriptor.stride, 1)
        return [each & descriptor.is_bound for each in found] + [scalar] * address.may_be_scalar

    padded = size if size < 4 else -(-size // 4) * 4  # the code may load a whole last dword
    inside, outside = np.all(readings(offset + padded), axis=0), ~np.any(readings(offset + 1), axis=0)
    may_wrap = offset + _LARGEST_CONSTANT >= 1 << 32  # in a merged access, and no manual says how
    inside, outside = inside & ~may_wrap, outside & ~may_wrap
    undefined = any_open(*parts, address.descriptor)
    if undefined is not None:
        frame.stop_where(in_any_element(undefined) & mask, "undefined buffer descriptor or offset")
    frame.stop_where((~descriptor.is_plain & mask)[None], "a buffer descriptor that swizzles or adds the lane")
    frame.stop_where((~inside & ~outside & mask)[None], "a buffer access that may be partly out of range")
    pointers = descriptor.base + index * descriptor.stride + offset + scalar_offset
    frame.stop_where((inside & mask & (pointers + size > 1 << 47))[None], "a buffer beyond the address space")
    return Elements.of(64, pointers), mask & inside & frame.active
