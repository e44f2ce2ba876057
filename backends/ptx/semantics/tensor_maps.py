"""The 128 bytes that describe a tensor to `cp.async.bulk.tensor`. PTX keeps them opaque, so the fields are our own."""

from typing import NamedTuple

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.simt.masks import Array

# By the names that `tensormap.replace` has for them.
FIELDS = np.dtype(
    [
        ("global_address", "u8"),
        ("global_stride", "u8", 4),  # in bytes, of each dimension but the first
        *((name, "u4", 5) for name in ("global_dim", "box_dim", "element_stride")),
        *((name, "u4") for name in ("rank", "elemtype", "interleave_layout", "swizzle_mode")),
        *((name, "u4") for name in ("swizzle_atomicity", "fill_mode", "mark")),
    ]
)
MARK = 0x5041_4D54  # which `tensormap.replace` leaves, and a map that the driver made lacks
_ELEMENT_SIZES = (1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2)  # by `elemtype`; those that follow convert as they copy
_LARGEST_BOX = 1 << 18  # elements


def offset_of(field: str) -> int:
    assert FIELDS.fields
    return int(FIELDS.fields[field][1])


class Box(NamedTuple):
    """Each array has an entry for each element."""

    element_size: int
    in_shared: Array
    in_global: Array
    is_inside: Array  # the tensor


def box_at(map: np.void, corner: Array, start: int) -> Box:
    """The part of a tensor that begins at some coordinates, as it lies in shared memory from `start` on."""
    rank = len(corner)
    sizes = map["box_dim"][:rank].tolist()
    if map["mark"] != MARK or map["rank"] != rank - 1 or not 0 < np.prod(sizes, dtype=float) <= _LARGEST_BOX:
        raise Unsupported("the tensor map was not made for this copy with tensormap.replace")
    is_plain = not (map["interleave_layout"] or map["swizzle_atomicity"] or map["fill_mode"] or map["swizzle_mode"] > 3)
    if not is_plain or map["elemtype"] >= len(_ELEMENT_SIZES) or (map["element_stride"][:rank] != 1).any():
        raise Unsupported("tensor maps that interleave, stride, convert or fill with NaN are not supported")
    size = _ELEMENT_SIZES[map["elemtype"]]
    places = np.indices(sizes[::-1]).reshape(rank, -1)[::-1] + corner[:, None]
    is_inside = ((places >= 0) & (places < map["global_dim"][:rank, None])).all(axis=0)
    strides = np.append(size, map["global_stride"][: rank - 1].astype(np.int64))
    plain = start + size * np.arange(places.shape[1])
    swizzled = plain ^ (plain >> 7) % (1 << int(map["swizzle_mode"])) << 4
    return Box(
        size, swizzled.astype(np.uint64), map["global_address"] + (strides @ places).astype(np.uint64), is_inside
    )
