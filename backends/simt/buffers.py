"""Global memory: the user's buffers, far apart, with nothing in between."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import UNSIGNED, ByteMemory, expand


@dataclass(frozen=True)
class Buffer:
    name: str
    address: int
    data: Array  # uint8, shared with the array that it was made from
    writable: bool

    @cached_property
    def host_address(self) -> int:
        return int(self.data.ctypes.data)

    def elements(self, size: int) -> Array:
        return self.data[: len(self.data) & -size].view(UNSIGNED[size])


class Watch(NamedTuple):
    """Makes a fault of the store that gives one byte of an array a certain value, to find out whose it is."""

    array: Array
    offset: int
    value: int
    kind: FaultKind
    message: str


class Buffers:
    """A `Memory` that all owners share. Buffers start at `first`, at least `gap` (a power of two) apart."""

    def __init__(self, first: int = 0x7000_0000_0000, gap: int = 1 << 36, watch: Watch | None = None) -> None:
        self._watch, self._watched_address = watch, 0
        self.buffers: list[Buffer] = []  # by address
        self._addresses: list[int] = []
        self._passed: dict[int, int] = {}
        self._next, self._gap = first, gap

    def add(self, name: str, array: Array, address: int | None = None, writable: bool = True) -> int:
        """Map a C-contiguous array, which stores then change in place, and return its address."""
        data = array.reshape(-1).view(np.uint8)
        if address is None:
            address = self._next
            self._next += (len(data) + 2 * self._gap - 1) & -self._gap
        if self._watch and array is self._watch.array:
            self._watched_address = address + self._watch.offset
        position = bisect_right(self._addresses, address)
        self._addresses.insert(position, address)
        self.buffers.insert(position, Buffer(name, address, data, writable and array.flags.writeable))
        return address

    def address_of(self, name: str, array: Array) -> int:
        """As `add`, but an array that is passed twice is mapped once."""
        if id(array) not in self._passed:
            self._passed[id(array)] = self.add(name, array)
        return self._passed[id(array)]

    def remove(self, address: int) -> None:
        """Unmap the buffer that starts at an address. Its addresses are not used again."""
        position = self._addresses.index(address)
        del self._addresses[position], self.buffers[position]

    def load(self, owners: Array, addresses: Array, size: int, count: int = 1) -> list[Array]:
        return self.try_load(owners, addresses, size, count) or ByteMemory(self).load(owners, addresses, size, count)

    def try_load(self, owners: Array, addresses: Array, size: int, count: int) -> list[Array] | None:
        """As `load`, but None unless all accesses are aligned and inside one buffer."""
        found = self._locate(addresses, size, count)
        if found is None:
            return None
        elements = found[0].elements(size)
        return [elements[element:].take(found[1], mode="wrap") for element in range(count)]

    def store(self, owners: Array, addresses: Array, values: Sequence[Array]) -> None:
        size = values[0].itemsize
        found = self._locate(addresses, size, len(values))
        if found is None or not found[0].writable or self._watch:
            ByteMemory(self).store(owners, addresses, values)
            return
        elements = found[0].elements(size)
        indices = expand(found[1], np.broadcast(addresses, *values).shape)
        for element, value in enumerate(values):
            elements[element:][indices] = value

    def words_at(self, owners: Array, addresses: Array, size: int) -> tuple[Array, Array] | None:
        """An array to update in place, and the index of each access in it, if there is such an array."""
        found = self._locate(addresses, size, 1)
        return (found[0].elements(size), found[1]) if found and found[0].writable and not self._watch else None

    def read(self, owners: Array, addresses: Array, size: int) -> Array:
        data = np.empty((len(addresses), size), np.uint8)
        for buffer, accesses, indices in self._partition(addresses, size, "load"):
            data[accesses] = buffer.data[indices]
        return data

    def write(self, owners: Array, addresses: Array, data: Array) -> None:
        parts = list(self._partition(addresses, data.shape[1], "store"))
        for buffer, accesses, _ in parts:
            if not buffer.writable:
                raise Fault(FaultKind.BOUNDS, f"store to {buffer.name}, which is read-only", int(accesses[0]))
        if self._watch:
            hits = (addresses[:, None] + np.arange(data.shape[1], dtype=np.uint64) == self._watched_address) & (
                data == self._watch.value
            )
            if hits.any():
                raise Fault(self._watch.kind, self._watch.message, int(hits.any(axis=1).argmax()))
        for buffer, accesses, indices in parts:
            buffer.data[indices] = data[accesses]

    def _locate(self, addresses: Array, size: int, count: int) -> tuple[Buffer, Array] | None:
        """The buffer and element indices, in the usual case that all accesses are aligned and inside one buffer."""
        position = bisect_right(self._addresses, addresses.item(0)) if addresses.size else 0
        if not position:
            return None
        buffer = self.buffers[position - 1]
        offsets = addresses - np.uint64(buffer.address)
        bits = int(np.bitwise_or.reduce(offsets, axis=None))
        last = len(buffer.data) - size * count
        if bits & (size - 1) or (bits > last and int(offsets.max()) > last):
            return None
        offsets >>= size.bit_length() - 1
        return buffer, offsets.view(np.int64)

    def _partition(self, addresses: Array, size: int, action: str) -> Iterator[tuple[Buffer, Array, Array]]:
        """Each buffer that is accessed, with the numbers of its accesses and the indices of their bytes."""
        starts = np.array([0, *self._addresses], np.uint64)
        lengths = np.array([0, *(len(buffer.data) for buffer in self.buffers)], np.uint64)
        positions = starts.searchsorted(addresses, side="right") - 1
        offsets, room = addresses - starts[positions], lengths[positions]
        outside = (offsets >= room) | (offsets + np.uint64(size) > room)
        if outside.any():
            index = int(outside.argmax())
            raise Fault(FaultKind.BOUNDS, f"{size}-byte {action} {self._describe(int(addresses[index]))}", index)
        for position in np.flatnonzero(np.bincount(positions)):
            accesses = np.flatnonzero(positions == position)
            yield self.buffers[position - 1], accesses, offsets[accesses, None].astype(np.intp) + np.arange(size)

    def name_address(self, address: int) -> str:
        """One that is in a buffer."""
        buffer = self.buffers[max(bisect_right(self._addresses, address) - 1, 0)]
        return f"offset {address - buffer.address} of {buffer.name}"

    def _describe(self, address: int) -> str:
        def distance(buffer: Buffer) -> int:
            return max(buffer.address - address, address - buffer.address - len(buffer.data))

        nearest = min(self.buffers, key=distance, default=None)
        if nearest is None or distance(nearest) > self._gap // 2:
            return f"at address {address:#x}, which is in no buffer"
        return f"at offset {address - nearest.address} of {nearest.name}, which has {len(nearest.data)} bytes"
