"""Image and ray intrinsics, as stand-ins. The address is packed as SIISelLowering.cpp's `lowerImage` describes."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import types
from wavecheck.backends.ir.evaluator import amdgcn_names as names
from wavecheck.backends.ir.evaluator import outside
from wavecheck.backends.ir.evaluator.frame import FAMILIES, Frame, Semantics, immediate, name_of, operation
from wavecheck.backends.ir.evaluator.semantics import integers
from wavecheck.backends.ir.evaluator.semantics.amdgcn.formatted import cache_policy
from wavecheck.backends.ir.evaluator.stand_ins import result_keys
from wavecheck.backends.ir.evaluator.values import NOWHERE, Datum, Elements, concatenate, reinterpret, undefined
from wavecheck.backends.ir.model import Instruction

_NAME = re.compile(rf"llvm\.amdgcn\.image\.(?P<operation>[\w.]+?)\.(?P<dimension>{'|'.join(names.DIMENSIONS)})\.")
_MNEMONICS = {"getresinfo": "get_resinfo", "getlod": "get_lod"}
_GRADIENTS = {"1d": 1, "1darray": 1, "3d": 3}  # along each of the screen's axes; 2 for the others


def _padded(dwords: Sequence[Elements], count: int) -> list[Elements]:
    return [*dwords, *[outside.ANY_DWORD] * (count - sum(len(each.bits) for each in dwords))]


class _Call:
    """The operands of one call, in the order that IntrinsicsAMDGPU.td gives them."""

    def __init__(self, mnemonic: str, dimension: str, frame: Frame, operands: Sequence[Elements]) -> None:
        self.frame, self.words, self.mnemonic = frame, mnemonic.split("_"), f"image_{mnemonic}"
        self.is_atomic, self.dimension = "atomic" in self.words, names.DIMENSIONS.index(dimension)
        traits, has_sampler = (
            frame.run.environment.traits,
            self.words[0] in ("sample", "gather4") or "lod" in self.words,
        )
        count = 2 if self.words[-1].endswith("cmpswap") else int(self.is_atomic or "store" in self.words)
        self.data, rest = list(operands[:count]), list(operands[count:])
        self.dmask = 0 if self.is_atomic else immediate(rest.pop(0)) & 15
        self.policy = cache_policy(frame, rest.pop(), is_atomic=self.is_atomic)
        self.failures = immediate(rest.pop())  # bits for `tfe` and `lwe`
        if "gfx12-insts" in traits and not has_sampler and self.words[0] != "msaa":  # these have no `lwe`
            self.failures &= 1
        unnormalized, sampler = (immediate(rest.pop()), [rest.pop()]) if has_sampler else (0, [])
        self.resources = [outside.packed(rest.pop()), *sampler]
        self.is_a16, self.address = rest[-1].width == 16, self._packed_address(dimension, rest)
        is_array = "array" in dimension or dimension == "cube"
        self.modifiers = {
            **({"dim": self.dimension} if "gfx10-insts" in traits else {"da": is_array}),
            "unorm": bool(unnormalized),
            "a16": self.is_a16,
            "r128": len(self.resources[0].bits) == 4,
            "lwe": bool(self.failures & 2),
        }

    def _packed_address(self, dimension: str, parts: list[Elements]) -> list[Elements]:
        """An offset, a bias and a reference each have a dword. Then come the gradients by axis, and the coordinates."""
        singles = len({"o", "b", "c"}.intersection(self.words))
        per_axis = _GRADIENTS.get(dimension, 2) if {"d", "cd"}.intersection(self.words) else 0
        if per_axis and parts[singles].width == 16 and "g16" in self.frame.run.environment.traits:
            self.mnemonic += "_g16"
        bounds = [*range(singles + 1), singles + per_axis, singles + 2 * per_axis, len(parts)]
        return [outside.packed(concatenate(parts[start:end])) for start, end in pairwise(bounds) if start < end]

    def operands(self, address: Sequence[Elements]) -> list[Elements]:
        return [*self.resources, self.policy, *_padded(address, names.ADDRESS_DWORDS)]

    def write(self) -> Datum | None:
        frame, width = self.frame, self.data[0].width
        value = concatenate(self.data)
        if not self.is_atomic:
            value = value.rearranged(lambda part: part[: self.dmask.bit_count()])
        is_d16 = width == 16 and not self.is_atomic
        is_unpacked = is_d16 and "unpacked-d16-vmem" in frame.run.environment.traits
        data = [
            outside.packed(each) for each in (map(value.element, range(len(value.bits))) if is_unpacked else [value])
        ]
        dmask = (1 << sum(len(each.bits) for each in data)) - 1 if self.is_atomic else self.dmask
        name = names.with_modifiers(self.mnemonic, dmask=dmask, d16=is_d16, **self.modifiers)
        operands = [*_padded(data, names.DATA_DWORDS), *self.operands(self.address)]
        keys = outside.perform(
            frame, names.IMAGE_STORES, name, operands, slice(names.DATA_DWORDS, names.DATA_DWORDS + 4)
        )
        return outside.results(frame, keys, by_lane=True) if self.is_atomic else None

    def _ask(self, name: str, address: Sequence[Elements]) -> Elements:
        """The first four dwords of a descriptor say where the image is."""
        return outside.ask(self.frame, name, self.operands(address), place=None if "get" in self.words else slice(4))

    def _channels(self, width: int) -> list[tuple[Elements, int]]:
        """The keys of each result, with its channel. A compiler may drop channels, and merge loads of samples."""
        channels, is_d16 = [each for each in range(4) if self.dmask >> each & 1], width == 16
        if self.words[0] == "msaa" and "x" not in self.words:
            name = names.with_modifiers("image_load", d16=is_d16, **self.modifiers)
            dword, shift = names.sample_number(self.dimension, self.is_a16)
            whole = concatenate(self.address)
            here = (np.arange(len(whole.bits)) == dword)[:, None].astype(np.uint64) << np.uint64(shift)
            first = integers.bitwise_and(whole, Elements.of(32, ~(3 * here)))
            samples = (Elements(32, first.bits | here * np.uint64(number), first.open) for number in range(4))
            return [(self._ask(name, [each]), (channels or [0])[0]) for each in samples]
        gathers = self.words[0] in ("gather4", "gather4h")
        name = names.with_modifiers(self.mnemonic, dmask=self.dmask if gathers else None, d16=is_d16, **self.modifiers)
        keys = self._ask(name, self.address)
        return [(keys, channel) for channel in (range(4) if gathers else channels)] or [(keys, names.STATUS)]

    def read(self) -> Datum:
        frame, whole = self.frame, self.frame.instruction.type
        type = whole.fields[0] if isinstance(whole, types.StructType) else whole
        if not (self.dmask or self.failures) or type == types.VOID:
            return undefined(frame.layout, whole)
        width, count = (
            frame.layout.bits(type.scalar),
            frame.layout.bits(type) // min(frame.layout.bits(type.scalar), 32),
        )
        channels = self._channels(width)

        def result(keys: Elements, channel: int, bits: int) -> Elements:
            return outside.drawn_elements(frame, Elements(64, result_keys(keys.bits, channel, 0), keys.open), bits)

        parts = [result(*each, min(width, 32)) for each in channels[: count * bool(self.dmask)]]
        parts += [Elements.of(min(width, 32), 0).open_where(~NOWHERE)] * (count - len(parts))
        value = reinterpret(concatenate(parts), width)
        if type is whole:
            return value
        return value, result(channels[0][0], names.STATUS, 32) if self.failures else outside.ANY_DWORD


def _image(mnemonic: str, dimension: str, frame: Frame, *operands: Elements) -> Datum | None:
    call = _Call(mnemonic, dimension, frame, operands)
    return call.write() if call.data else call.read()


def _family(call: Instruction) -> Semantics | None:
    if not (found := _NAME.match(call.callee.name) if call.callee else None):
        return None
    if "nortn" in found["operation"]:
        raise Unsupported("an image sample with no result")
    mnemonic = _MNEMONICS.get(found["operation"], found["operation"]).replace(".", "_")
    return partial(_image, mnemonic, found["dimension"])


FAMILIES.append(_family)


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
