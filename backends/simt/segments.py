"""Small memories of one size, one for each owner: a work-group's shared memory, or a work-item's stack."""

from collections.abc import Sequence

import numpy as np

from wavecheck.backends.integers import align_up
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.garbage import Seed, garbage, garbage_bytes, note_use
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import UNSIGNED, ByteMemory, expand

_NAME = 1021  # of their garbage


class Segments:
    """A `Memory` of `size` bytes of garbage for each of `count` owners. `name` is what faults call one.

    Stacks should be `interleaved`: the owners' words at one address then lie side by side, so that an
    access stays in the cache, and only the addresses in use take up room.
    """

    def __init__(self, name: str, count: int, size: int, seed: int = 0, interleaved: bool = False) -> None:
        self.name, self.count, self.size = name, count, size
        self._seed, self.is_interleaved = seed, interleaved
        self._stride = align_up(size, 8)
        self._reach = 0  # addresses below this have room in `_data`
        self._data: Array = np.empty(0, np.uint8)
        self._owes_notice = isinstance(seed, Seed)  # of whether a load may see garbage

    def contents(self) -> Array:
        """uint8 `[owner, address]`. Unless the segments are interleaved, writing to it changes them."""
        self._reserve(self.size)
        if self.is_interleaved:
            return self._data.view(np.uint32).reshape(-1, self.count).T.copy().view(np.uint8)[:, : self.size]
        return self._data.reshape(self.count, self._stride)[:, : self.size]

    def load(self, owners: Array, addresses: Array, size: int, count: int = 1) -> list[Array]:
        return self.try_load(owners, addresses, size, count) or ByteMemory(self).load(owners, addresses, size, count)

    def try_load(self, owners: Array, addresses: Array, size: int, count: int) -> list[Array] | None:
        """As `load`, but None unless all accesses are aligned and in bounds."""
        indices = self._locate(owners, addresses, size, count)
        if indices is None:
            return None
        if self._owes_notice:
            self._give_notice()
        elements, step = self._data.view(UNSIGNED[size]), self.count if self.is_interleaved else 1
        if count == 1:
            return [elements.take(indices, mode="wrap")]
        return [elements[element * step :].take(indices, mode="wrap") for element in range(count)]

    def store(self, owners: Array, addresses: Array, values: Sequence[Array]) -> None:
        indices = self._locate(owners, addresses, values[0].itemsize, len(values))
        if indices is None or values[0].itemsize < 4:
            note_use(self._seed)  # it may leave garbage in part of a word
        if indices is None:
            ByteMemory(self).store(owners, addresses, values)
            return
        if any(value.shape != indices.shape for value in values):
            indices = expand(indices, np.broadcast(indices, *values).shape)
        elements, step = self._data.view(values[0].dtype), self.count if self.is_interleaved else 1
        for element, value in enumerate(values):
            elements[element * step :][indices] = value

    def words_at(self, owners: Array, addresses: Array, size: int) -> tuple[Array, Array] | None:
        """An array to update in place, and the index of each access in it, if there is such an array."""
        indices = self._locate(owners, addresses, size, 1)
        self._give_notice()
        return None if indices is None else (self._data.view(UNSIGNED[size]), indices)

    def storage(self) -> tuple[Array, int, int]:
        """For compiled code: the bytes, how far they reach for each owner, and the distance from one's to the next's.

        Most stacks are far larger than what is used of them, so it is left to the interpreter to go further.
        """
        self._reserve(min(self.size, 1024))
        return self._data, self._reach, 4 if self.is_interleaved else self._stride

    def unnoticed_garbage(self) -> Array | None:
        """What `storage` started with, if the seed has yet to hear whether a load may see any of it."""
        return garbage(int(self._seed), _NAME, len(self._data) // 4) if self._owes_notice else None

    def read(self, owners: Array, addresses: Array, size: int) -> Array:
        indices = self._locate_bytes(owners, addresses, size, "load")
        self._give_notice()
        data: Array = self._data[indices]
        return data

    def write(self, owners: Array, addresses: Array, data: Array) -> None:
        indices = self._locate_bytes(owners, addresses, data.shape[1], "store")
        self._data[indices] = data

    def _garbage(self, start: int, size: int) -> Array:
        return garbage_bytes(int(self._seed), _NAME + start, size)

    def _give_notice(self) -> None:
        """At the first load. Most kernels have filled their shared memory by then."""
        if self._owes_notice:
            self._owes_notice = False
            words, unwritten = (each.view(np.uint32) for each in (self._data, self._garbage(0, len(self._data))))
            if self.is_interleaved or (words == unwritten).reshape(self.count, -1)[:, : -(-self.size // 4)].any():
                note_use(self._seed)

    def _locate(self, owners: Array, addresses: Array, size: int, count: int) -> Array | None:
        """Element indices, in the usual case that all accesses are aligned and in bounds."""
        bits = addresses.item() if addresses.size == 1 else int(np.bitwise_or.reduce(addresses, axis=None))
        if bits & (size - 1) or (self.is_interleaved and size != 4 and (size == 8 or count > 1)):
            return None
        if bits + size * count > self._reach:
            end = int(addresses.max(initial=0)) + size * count
            if end > self.size:
                return None
            self._reserve(end)
        if addresses.size == 1 and addresses.ndim <= owners.ndim:
            scale = 4 // size if self.is_interleaved else self._stride // size
            first = ((bits & -4) * self.count + (bits & 3) if self.is_interleaved else bits) // size
            return np.asarray((owners if scale == 1 else owners * scale) + first)
        if self.is_interleaved and size != 4:
            return self._byte_indices(owners, addresses.astype(np.intp)) >> size.bit_length() - 1
        elements = (addresses >> (size.bit_length() - 1)).astype(np.intp)
        if self.is_interleaved:
            return np.asarray(elements * self.count + owners)
        return np.asarray(elements + owners * (self._stride // size))

    def _locate_bytes(self, owners: Array, addresses: Array, size: int, action: str) -> Array:
        outside = addresses > self.size - size
        if outside.any():
            index = int(outside.argmax())
            where = f"at address {int(addresses[index]):#x} of {self.name}, which has {self.size} bytes"
            raise Fault(FaultKind.BOUNDS, f"{size}-byte {action} {where}", index)
        self._reserve(int(addresses.max(initial=0)) + size)
        return self._byte_indices(owners[:, None], addresses[:, None].astype(np.intp) + np.arange(size))

    def _byte_indices(self, owners: Array, addresses: Array) -> Array:
        if self.is_interleaved:
            return np.asarray((addresses & -4) * self.count + owners * 4 + (addresses & 3))
        return np.asarray(owners * self._stride + addresses)

    def _reserve(self, end: int) -> None:
        if end <= self._reach:
            return
        room = min(max(align_up(end, 8), 2 * self._reach), self._stride) if self.is_interleaved else self._stride
        more = self._garbage(self._reach, room * self.count - len(self._data))
        self._data = np.concatenate([self._data, more]) if self._reach else more
        self._reach = min(room, self.size)


class LenientSegments(Segments):
    """As LDS does, these drop the bytes of a store that lie past their end."""

    furthest = 0  # the end of any such store

    def write(self, owners: Array, addresses: Array, data: Array) -> None:
        self.furthest = max(self.furthest, int(addresses.max(initial=0)) + data.shape[1])
        places = addresses[:, None] + np.arange(data.shape[1], dtype=np.uint64)
        rows, columns = np.nonzero(places < self.size)
        super().write(owners[rows], places[rows, columns], data[rows, columns, None])
