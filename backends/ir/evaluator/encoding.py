"""Values as bytes in memory."""

import numpy as np

from wavecheck.backends.ir import types
from wavecheck.backends.ir.evaluator.memory import ADDRESS, POISON, Bytes
from wavecheck.backends.ir.evaluator.objects import AddressMap
from wavecheck.backends.ir.evaluator.values import Datum, Elements, build, flatten, regroup, spread, stretch
from wavecheck.backends.simt.sparse import Array


def _to_bytes(array: Array, value: Elements) -> Array:
    """`[element, column]` as `[column, byte]`."""
    array = stretch(array, (len(value.bits), array.shape[1]))
    if value.width in (8, 16, 32, 64):
        return np.ascontiguousarray(array.T, f"<u{value.width // 8}").view(np.uint8)
    return regroup(array, value.width, 8).T.astype(np.uint8)


def _from_bytes(data: Array, width: int, count: int) -> Array:
    if width in (8, 16, 32, 64):
        return np.ascontiguousarray(data).view(f"<u{width // 8}").T.astype(np.uint64)
    return regroup(data.T.astype(np.uint64), 8, width)[:count]


def encode(layout: types.DataLayout, address_map: AddressMap, type: types.Type, datum: Datum, rows: int) -> Bytes:
    """The bytes that a store writes. All padding is open."""
    encoded, parts = Bytes.blank(rows, layout.store_size(type)), flatten(datum)
    encoded.open[:] = 0xFF

    def place(part_type: types.Type, offset: int) -> Elements:
        part = next(parts)
        data, open, kind = (plane[:, offset : offset + layout.store_size(part_type)] for plane in encoded)
        data[:], open[:] = _to_bytes(part.bits, part), 0 if part.open is None else _to_bytes(part.open, part)
        if spare := -layout.bits(part_type) % 8:
            open[:, -1] |= 0xFF << (8 - spare) & 0xFF
        scalar = part_type.scalar
        if (
            isinstance(scalar, types.PointerType)
            and (chosen := address_map.chosen_bits(scalar.space, part)) is not None
        ):
            open |= _to_bytes(chosen, part)
            kind[:] = _to_bytes(spread((chosen != 0) & ~part.is_open, part.width), part) & ADDRESS
        if part.poison is not None:
            kind |= np.minimum(_to_bytes(spread(part.poison, part.width), part), POISON)
        return part

    build(layout, type, place)
    return encoded


def decode(layout: types.DataLayout, type: types.Type, loaded: Bytes, *, any_spare_bits: bool = False) -> Datum:
    def take(part_type: types.Type, offset: int) -> Elements:
        width, count = layout.bits(part_type.scalar), types.element_count(part_type)
        data, open, kind = (plane[:, offset : offset + layout.store_size(part_type)] for plane in loaded)
        part = Elements(width, _from_bytes(data, width, count))
        if open.any():
            if isinstance(part_type.scalar, types.PointerType):
                open = open * (kind != ADDRESS)
            part = part.opened(_from_bytes(open, width, count))
            part = part.poison_where(_from_bytes((kind == POISON) * np.uint8(0xFF), width, count) != 0)
        # A load is defined only if a store of the same type wrote it, which zero-extends.
        if (used := width * count % 8) and not any_spare_bits:
            part = part.poison_where((data[:, -1] >> used != 0)[None])
        return part

    return build(layout, type, take)
