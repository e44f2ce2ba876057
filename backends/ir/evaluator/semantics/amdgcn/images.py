"""Image and ray intrinsics, as stand-ins. The address is packed as SIISelLowering.cpp's `lowerImage` describes."""

from collections.abc import Sequence

import numpy as np

from wavecheck.backends.ir import types
from wavecheck.backends.ir.evaluator import amdgcn_names as names
from wavecheck.backends.ir.evaluator import outside
from wavecheck.backends.ir.evaluator.frame import FAMILIES, Frame, name_of, operation
from wavecheck.backends.ir.evaluator.image_calls import IMAGE_INTRINSIC, ImageCall
from wavecheck.backends.ir.evaluator.semantics import integers
from wavecheck.backends.ir.evaluator.semantics.amdgcn.formatted import cache_policy
from wavecheck.backends.ir.evaluator.stand_ins import result_keys
from wavecheck.backends.ir.evaluator.values import NOWHERE, Datum, Elements, concatenate, reinterpret, undefined


def _padded(dwords: Sequence[Elements], count: int) -> list[Elements]:
    return [*dwords, *[outside.ANY_DWORD] * (count - sum(len(each.bits) for each in dwords))]


class _Call:
    def __init__(self, frame: Frame, operands: Sequence[Elements]) -> None:
        self.frame, self.call = frame, ImageCall(frame.instruction, frame.layout, frame.run.environment.traits)
        self.data = operands[self.call.data]
        self.resources = [outside.packed(each) for each in operands[self.call.resources]]
        self.policy = cache_policy(frame, operands[-1], is_atomic=self.call.is_atomic)
        self.address = [outside.packed(concatenate(operands[group])) for group in self.call.address]

    def operands(self, address: Sequence[Elements]) -> list[Elements]:
        return [*self.resources, self.policy, *_padded(address, names.ADDRESS_DWORDS)]

    def write(self) -> Datum | None:
        frame, width = self.frame, self.data[0].width
        value = concatenate(self.data)
        if not self.call.is_atomic:
            value = value.rearranged(lambda part: part[: self.call.dmask.bit_count()])
        is_d16 = width == 16 and not self.call.is_atomic
        is_unpacked = is_d16 and "unpacked-d16-vmem" in frame.run.environment.traits
        data = [
            outside.packed(each) for each in (map(value.element, range(len(value.bits))) if is_unpacked else [value])
        ]
        name = self.call.name_of_write(sum(len(each.bits) for each in data), is_d16=is_d16)
        operands = [*_padded(data, names.DATA_DWORDS), *self.operands(self.address)]
        keys = outside.perform(
            frame, names.IMAGE_STORES, name, operands, slice(names.DATA_DWORDS, names.DATA_DWORDS + 4)
        )
        return outside.results(frame, keys, by_lane=True) if self.call.is_atomic else None

    def _ask(self, name: str, address: Sequence[Elements]) -> Elements:
        """The first four dwords of a descriptor say where the image is."""
        return outside.ask(
            self.frame, name, self.operands(address), place=None if "get" in self.call.words else slice(4)
        )

    def _channels(self, width: int) -> list[tuple[Elements, int]]:
        """The keys of each result, with its channel. A compiler may drop channels, and merge loads of samples."""
        channels, name = self.call.channels, self.call.name_of_read(is_d16=width == 16)
        if self.call.reads_samples:
            dword, shift = names.sample_number(self.call.dimension, self.call.is_a16)
            whole = concatenate(self.address)
            here = (np.arange(len(whole.bits)) == dword)[:, None].astype(np.uint64) << np.uint64(shift)
            first = integers.bitwise_and(whole, Elements.of(32, ~(3 * here)))
            samples = (Elements(32, first.bits | here * np.uint64(number), first.open) for number in range(4))
            return [(self._ask(name, [each]), (channels or [0])[0]) for each in samples]
        keys = self._ask(name, self.address)
        return [(keys, channel) for channel in (range(4) if self.call.gathers else channels)] or [(keys, names.STATUS)]

    def read(self) -> Datum:
        frame, whole = self.frame, self.frame.instruction.type
        type = whole.fields[0] if isinstance(whole, types.StructType) else whole
        if not (self.call.dmask or self.call.failures) or type == types.VOID:
            return undefined(frame.layout, whole)
        width, count = (
            frame.layout.bits(type.scalar),
            frame.layout.bits(type) // min(frame.layout.bits(type.scalar), 32),
        )
        channels = self._channels(width)

        def result(keys: Elements, channel: int, bits: int) -> Elements:
            return outside.drawn_elements(frame, Elements(64, result_keys(keys.bits, channel, 0), keys.open), bits)

        parts = [result(*each, min(width, 32)) for each in channels[: count * bool(self.call.dmask)]]
        parts += [Elements.of(min(width, 32), 0).open_where(~NOWHERE)] * (count - len(parts))
        value = reinterpret(concatenate(parts), width)
        if type is whole:
            return value
        return value, result(channels[0][0], names.STATUS, 32) if self.call.failures else outside.ANY_DWORD


def _image(frame: Frame, *operands: Elements) -> Datum | None:
    call = _Call(frame, operands)
    return call.write() if call.data else call.read()


FAMILIES.append(lambda call: _image if call.callee and IMAGE_INTRINSIC.match(call.callee.name) else None)


@operation("llvm.amdgcn.image.bvh.intersect.ray")
def intersect_ray(frame: Frame, *operands: Elements) -> Datum:
    node, extent, origin, direction, inverse, descriptor = operands
    both = concatenate([direction, inverse])
    if both.width == 16 and "gfx11-insts" in frame.run.environment.traits:
        both = both.rearranged(lambda part: part[[0, 3, 1, 4, 2, 5]])
    address = [outside.packed(each) for each in (node, extent, origin, both)]
    name = names.with_modifiers(f"image_bvh{'64' * (node.width == 64)}_intersect_ray", a16=both.width == 16)
    return outside.drawn(frame, outside.ask(frame, name, [descriptor, *address]), frame.instruction.type)


@operation("llvm.amdgcn.image.bvh.dual.intersect.ray", "llvm.amdgcn.image.bvh8.intersect.ray")
def intersect_boxes(frame: Frame, *operands: Elements) -> Datum:
    *address, descriptor = operands
    name = f"image_{name_of(frame.instruction).partition('.image.')[2].replace('.', '_')}"
    return outside.results(frame, outside.ask(frame, name, [descriptor, *map(outside.packed, address)]))
