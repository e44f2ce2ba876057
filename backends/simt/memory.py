"""What an interpreter needs of an address space."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, Protocol

import numpy as np

from wavecheck.backends.simt.masks import Array

UNSIGNED: dict[int, np.dtype[Any]] = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


class AccessKind(IntEnum):
    LOAD = 0
    STORE = 1
    ATOMIC = 2


class Memory(Protocol):
    """Many accesses at once, to `count` consecutive little-endian elements of 1, 2, 4 or 8 bytes each.

    `owners` says whose memory each access means: a trial's, a work-group's or a work-item's. Owners,
    unsigned addresses and values broadcast against each other. Every access happens, so leave inactive
    lanes out. No alignment is needed. A wrong access raises `Fault`, and nothing is written.
    """

    def load(self, owners: Array, addresses: Array, size: int, count: int = 1) -> list[Array]:
        """One unsigned array for each element; it broadcasts to the shape of the accesses."""

    def store(self, owners: Array, addresses: Array, values: Sequence[Array]) -> None:
        """One unsigned array for each element. Of accesses to one address, the last wins."""


class ByteStore(Protocol):
    """A simpler memory: owners and uint64 addresses are `[access]`, and data is uint8 `[access, size]`."""

    def read(self, owners: Array, addresses: Array, size: int, /) -> Array: ...

    def write(self, owners: Array, addresses: Array, data: Array, /) -> object: ...


class ByteMemory:
    """A `Memory` on top of `ByteStore`."""

    def __init__(self, backing: ByteStore) -> None:
        self.backing = backing

    def load(self, owners: Array, addresses: Array, size: int, count: int = 1) -> list[Array]:
        shape = np.broadcast(owners, addresses).shape
        starts = flatten(addresses, shape).astype(np.uint64, copy=False)
        data = self.backing.read(flatten(owners, shape), starts, size * count)
        elements = np.ascontiguousarray(data).view(UNSIGNED[size])
        return [elements[:, element].reshape(shape) for element in range(count)]

    def store(self, owners: Array, addresses: Array, values: Sequence[Array]) -> None:
        shape = np.broadcast(owners, addresses, *values).shape
        elements = np.empty((*shape, len(values)), values[0].dtype)
        for element, value in enumerate(values):
            elements[..., element] = value
        starts = flatten(addresses, shape).astype(np.uint64, copy=False)
        self.backing.write(flatten(owners, shape), starts, elements.reshape(-1, len(values)).view(np.uint8))


def expand(array: Array, shape: tuple[int, ...]) -> Array:
    """The array at a shape that it broadcasts to. For small arrays, a copy is quicker than `np.broadcast_to`."""
    if array.shape == shape:
        return array
    expanded = np.empty(shape, array.dtype)
    expanded[...] = array
    return expanded


def flatten(array: Array, shape: tuple[int, ...]) -> Array:
    return expand(array, shape).ravel()
