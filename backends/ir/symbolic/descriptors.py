"""AMDGPU's buffer descriptors. As in the evaluator, an access counts only where all readings of the manuals agree."""

from typing import NamedTuple

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.symbolic.storage import Request
from wavecheck.backends.ir.symbolic.thread import Thread
from wavecheck.backends.ir.symbolic.values import Element, regrouped
from wavecheck.backends.smt.formulas import FALSE, Formula, all_of, any_of, constant, lookup, select

ZERO = Element.of(constant(0, 32))
_GLOBAL = 1
_LARGEST_CONSTANT = 4096  # that the code may add to an offset. No manual says how the sum wraps


class BufferAddress(NamedTuple):
    descriptor: Element
    record: Element | None  # the index of one; None for a raw access
    offset: Element
    scalar_offset: Element = ZERO

    @classmethod
    def of(cls, fat_pointer: Element) -> "BufferAddress":
        offset, descriptor = regrouped([fat_pointer], [(0, 32), (32, 128)])
        return cls(descriptor, None, offset)

    def request(self, thread: Thread, size: int) -> Request:
        parts = self.descriptor, self.record or ZERO, self.offset, self.scalar_offset
        if any(each.open.value != 0 or each.poison.value == 1 for each in parts):
            raise Unsupported("an access at an undefined address")
        thread.assume(~any_of(each.poison for each in parts))
        descriptor = _Descriptor(thread.traits, self.descriptor.bits)
        index, offset, scalar_offset = (each.bits.resized(64) for each in parts[1:])

        def readings(end: Formula) -> list[Formula]:
            found = descriptor.readings(self.record is not None, index, end, scalar_offset)
            return [each & descriptor.is_bound for each in found]

        padded = size if size < 4 else -(-size // 4) * 4  # the code may load a whole last dword
        inside, outside = all_of(readings(offset + padded)), ~any_of(readings(offset + 1))
        thread.assume(descriptor.is_plain & (inside | outside) & offset.below((1 << 32) - _LARGEST_CONSTANT))
        address = descriptor.base + scalar_offset + index * descriptor.stride + offset
        return Request(thread.instruction, thread.reached, Element.of(address), _GLOBAL, size, inside)


class _Descriptor:
    def __init__(self, traits: frozenset[str], bits: Formula) -> None:
        self._traits, self._flags = traits, bits[96:]
        self.base, self.stride, self._records = (each.resized(64) for each in (bits[:48], bits[48:62], bits[64:96]))
        scales = self._flags[18:20].nonzero if "gfx12-insts" in traits else FALSE
        swizzles, adds_lane, kind = bits[62:64], self._flags[23], self._flags[30:]
        self.is_plain = ~(swizzles.nonzero | adds_lane | kind.nonzero | scales)
        format = (
            slice(12, 18) if "gfx11-insts" in traits else slice(12, 19) if "gfx10-insts" in traits else slice(15, 19)
        )
        self.is_bound = self._flags[format].nonzero

    def readings(self, is_indexed: bool, index: Formula, end: Formula, scalar_offset: Formula) -> list[Formula]:
        """Whether the byte before an offset is in range, by each reading."""
        traits, records, stride = self._traits, self._records, self.stride
        in_bytes, in_records = [~records.below(end), ~records.below(end + scalar_offset)], index.below(records)
        if "gfx10-insts" in traits:  # by OOB_SELECT
            in_stride = in_records & ~stride.below(end)
            pairs = zip([in_stride, select(stride.nonzero, in_stride, in_bytes[0])], in_bytes, strict=True)
            return [lookup(self._flags[28:30], [one, in_records, records.nonzero, raw], 1) for one, raw in pairs]
        if "gfx8-insts" in traits and "gfx9-insts" not in traits:
            return [~records.below(end + index * stride + more) for more in (0, scalar_offset)]
        counts_records = stride.nonzero & (is_indexed or "gfx9-insts" not in traits)
        return [select(counts_records, in_records, raw) for raw in in_bytes]
