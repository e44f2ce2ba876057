"""Converts between a value's leaves, one array for each scalar, and its bytes in memory."""

from collections.abc import Iterator

import numpy as np

from wavecheck.backends.ir.types import DataLayout, Type, VectorType, members
from wavecheck.backends.simt.sparse import Array


def leaf_fields(layout: DataLayout, type: Type, start: int = 0) -> Iterator[tuple[int, int]]:
    """The first bit and the width of each leaf."""
    if isinstance(type, VectorType):
        width = layout.bits(type.element)
        yield from ((start + index * width, width) for index in range(type.count))
    elif members(type):
        for index, member in enumerate(members(type)):
            yield from leaf_fields(layout, member, start + 8 * layout.offset(type, index))
    elif layout.bits(type):
        yield start, layout.bits(type)


def leaf_bytes(leaf: Array, size: int) -> Array:
    """uint8 `[thread, size]`, little-endian."""
    if leaf.dtype == object or size > 8:
        mask = (1 << 8 * size) - 1
        data = b"".join([(int(value) & mask).to_bytes(size, "little") for value in leaf.tolist()])
        return np.frombuffer(data, np.uint8).reshape(-1, size)
    return np.ascontiguousarray(leaf, np.uint64).view(np.uint8).reshape(-1, 8)[:, :size]


def bytes_leaf(data: Array) -> Array:
    if data.shape[1] > 8:
        return np.array([int.from_bytes(row, "little") for row in data], object)
    padded = np.zeros((len(data), 8), np.uint8)
    padded[:, : data.shape[1]] = data
    return padded.view(np.uint64)[:, 0]


def to_bytes(layout: DataLayout, type: Type, leaves: list[Array], threads: int) -> Array:
    """uint8 `[thread, store size]`. Bytes of padding hold junk."""
    data, fields = np.full((threads, layout.store_size(type)), 0xA5, np.uint8), list(leaf_fields(layout, type))
    for start, width in fields:
        data[:, start // 8 : (start + width + 7) // 8] = 0
    for (start, width), leaf in zip(fields, leaves, strict=True):
        size = (start % 8 + width + 7) // 8
        shifted = (leaf.astype(object) if size > 8 else leaf) << start % 8
        data[:, start // 8 : start // 8 + size] |= leaf_bytes(shifted, size)
    return data


def from_bytes(layout: DataLayout, type: Type, data: Array) -> list[Array]:
    leaves = []
    for start, width in leaf_fields(layout, type):
        leaf = bytes_leaf(data[:, start // 8 : (start + width + 7) // 8]) >> start % 8 & (1 << width) - 1
        leaves.append(leaf.astype(np.uint64) if width <= 64 else leaf)
    return leaves
