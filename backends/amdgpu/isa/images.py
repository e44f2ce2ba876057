"""How many registers an image instruction's data and address take, which its traits and its modifiers decide.

The rules are those of LLVM's `getAddrSizeMIMGOp` and `validateMIMGDataSize`. Before gfx10 no modifier gives the
dimension, so the address has no one size: it is decoded as the shortest that the opcode can have.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from wavecheck.backends.amdgpu.isa.fields import layout
from wavecheck.backends.amdgpu.isa.model import Opcode
from wavecheck.backends.amdgpu.processors import Processor


class Dimension(NamedTuple):
    name: str
    coordinates: int
    gradients: int


DIMENSIONS = (
    Dimension("1D", 1, 2),
    Dimension("2D", 2, 4),
    Dimension("3D", 3, 6),
    Dimension("CUBE", 3, 4),
    Dimension("1D_ARRAY", 2, 2),
    Dimension("2D_ARRAY", 3, 4),
    Dimension("2D_MSAA", 3, 4),
    Dimension("2D_MSAA_ARRAY", 4, 4),
)
_LONGEST_EXACT_TUPLE, _NEXT_TUPLE = 12, 16
# The node, the extent (and a mask), the origin, the direction, and its inverse or the offsets.
_RAY_PARTS = {
    "image_bvh_intersect_ray": (1, 1, 3, 3, 3),
    "image_bvh64_intersect_ray": (2, 1, 3, 3, 3),
    "image_bvh_dual_intersect_ray": (2, 2, 3, 3, 2),
    "image_bvh8_intersect_ray": (2, 2, 3, 3, 1),
}


def data_dwords(processor: Processor, opcode: Opcode, modifiers: Mapping[str, int]) -> int:
    if opcode.has("ray-test"):
        return opcode.slots[0].dwords
    channels = 4 if opcode.has("gather") else max(modifiers["dmask"].bit_count(), 1)
    is_packed = modifiers.get("d16") and not processor.has("unpacked-d16-vmem")
    return (-(-channels // 2) if is_packed else channels) + modifiers.get("tfe", 0)


def may_have_spare_data(opcode: Opcode, modifiers: Mapping[str, int]) -> bool:
    """llc names more registers than these use, for a store of a wider vector or to avoid a fault of gfx9's."""
    return opcode.has("store") or (opcode.has("gather") and bool(modifiers.get("d16")))


def ray_parts(opcode: Opcode, is_a16: int) -> tuple[int, ...]:
    parts = _RAY_PARTS[opcode.operation]
    return parts[:-1] if is_a16 else parts  # the direction and its inverse are packed together


def address_dwords(processor: Processor, opcode: Opcode, dimension: Dimension, is_a16: int) -> int:
    if opcode.has("ray-test"):
        return sum(ray_parts(opcode, is_a16))
    components = dimension.coordinates * (not opcode.has("no-coordinates")) + opcode.has("lod")
    gradients = dimension.gradients * opcode.has("gradients")
    if opcode.has("g16") or (is_a16 and not processor.has("g16")):
        gradients = -(-gradients // 4) * 2  # those along x and those along y are packed apart
    extras = sum(map(opcode.has, ("texel-offset", "bias", "z-compare")))
    return extras + gradients + (-(-components // 2) if is_a16 else components)


def _tuple_for(dwords: int) -> int:
    return dwords if dwords <= _LONGEST_EXACT_TUPLE else _NEXT_TUPLE


def _listed(processor: Processor, opcode: Opcode, dwords: int, is_a16: int) -> tuple[int, ...]:
    """The members of an address that is a list. Its last may hold all that has no field of its own."""
    if opcode.has("ray-test") and processor.has("partial-nsa-encoding"):
        return ray_parts(opcode, is_a16)
    singles = min(dwords, sum(name.startswith("vaddr") for name in layout(processor, opcode.layout))) - 1
    return *[1] * singles, dwords - singles


def address_shapes(processor: Processor, opcode: Opcode, modifiers: Mapping[str, int]) -> list[tuple[int, ...]]:
    """Each way to give the address, as the sizes of its members. The first is one tuple, if that may be written."""
    is_a16 = modifiers.get("a16", 0)
    if "dim" not in modifiers and not opcode.has("ray-test"):
        most = max(address_dwords(processor, opcode, dimension, 0) for dimension in DIMENSIONS[:4])
        most = most if opcode.slots[-1].name == "ssamp" else 4
        padded = 1 << (most - 1).bit_length()  # as llc gave it up to release 15
        return [(dwords,) for dwords in (*range(opcode.slots[1].dwords, most + 1), padded)]
    dwords = address_dwords(processor, opcode, DIMENSIONS[modifiers.get("dim", 0)], is_a16)
    listed = [_listed(processor, opcode, dwords, is_a16)]
    if "nsa" not in layout(processor, opcode.layout):
        return listed
    return [(_tuple_for(dwords),), *listed, *[(1 << (dwords - 1).bit_length(),)] * (dwords > 4)]


@cache
def sized(processor: Processor, opcode: Opcode, data: int, addresses: tuple[int, ...]) -> Opcode:
    """The form of an image instruction whose data and address have these sizes. Data of none is written `off`."""
    data_slot, address, *resources = opcode.slots
    names = ["vaddr", *(f"vaddr{index}" for index in range(1, len(addresses)))]
    members = [
        replace(address, name=name, field=name, dwords=size) for name, size in zip(names, addresses, strict=True)
    ]
    more_words = {"nsa": (len(addresses) + 2) // 4} if "nsa" in layout(processor, opcode.layout) else {}
    slots = (
        replace(data_slot, dwords=data) if data else replace(data_slot, accepts="o", field=""),
        *members,
        *resources,
    )
    return replace(opcode, slots=slots, fixed={**opcode.fixed, **more_words})


def form_in(processor: Processor, opcode: Opcode, bits: int) -> Opcode:
    """The form that an instruction's bits call for."""
    fields = layout(processor, opcode.layout)
    modifiers = {name: fields[name].extract(bits) for name in opcode.modifiers}
    is_listed = "nsa" in fields and fields["nsa"].extract(bits) > 0
    shape = address_shapes(processor, opcode, modifiers)[is_listed]
    return sized(processor, opcode, data_dwords(processor, opcode, modifiers), shape)
