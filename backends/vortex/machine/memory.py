"""A flat 32-bit address space. Pages appear when first touched, and hold seeded garbage."""

from typing import Any

import numpy as np

from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.garbage import garbage
from wavecheck.backends.simt.masks import Array

PAGE_BITS = 16
PAGE_BYTES = 1 << PAGE_BITS
MAX_BYTES = 1 << 29

_TO_PAGE = np.array(PAGE_BITS, np.uint32)
_NOWHERE = (1 << 32) - PAGE_BYTES  # past the end of any pool


class Pool:
    """The pages of all cores, side by side in one array."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.offsets: dict[tuple[int, int | None], int] = {}  # by page, and by core for a core's own
        self.views: dict[str, Array] = {}
        self._grow(16 * PAGE_BYTES)

    def _grow(self, size: int) -> None:
        data = np.empty(size, np.uint8)
        if self.views:
            data[: len(self.views["u1"])] = self.views["u1"]
        self.views.update({kind: data.view(kind) for kind in ("u1", "i1", "u2", "i2", "u4")})

    def noise(self, page: int) -> Array:
        return garbage(self.seed, page, PAGE_BYTES // 4).view(np.uint8)

    def offset_of(self, page: int, core: int | None) -> int:
        if (page, core) not in self.offsets:
            offset = len(self.offsets) * PAGE_BYTES
            if offset == MAX_BYTES:
                message = f"the program has touched more than the limit of {MAX_BYTES >> 20} MiB of memory"
                raise Fault(FaultKind.BOUNDS, message)
            if offset == len(self.views["u1"]):
                self._grow(2 * offset)
            self.views["u1"][offset : offset + PAGE_BYTES] = self.noise(page)
            self.offsets[page, core] = offset
        return self.offsets[page, core]


class AccessWidth:
    """The width of a load or store, and what its addresses need."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.dtype: np.dtype[Any] = np.dtype(kind)
        self.size = self.dtype.itemsize
        self.low_bits = np.array(self.size - 1, np.uint32)
        self.shift = np.array(self.size.bit_length() - 1, np.uint32)

    def check(self, addresses: Array) -> None:
        if self.size > 1 and np.count_nonzero(wrong := addresses & self.low_bits):
            thread = int(wrong.nonzero()[0][0])
            message = f"address {addresses[thread]:#x} is not a multiple of {self.size}"
            raise Fault(FaultKind.ALIGNMENT, message, thread)


class PagedMemory:
    """What one core sees. A table says what to add to each page's addresses to reach the pool.

    An unknown page leads past the pool's end, so NumPy's own bounds check finds the slow cases.
    """

    def __init__(self, pool: Pool, core: int, local_page: int | None, device_page: int) -> None:
        self.pool, self._views = pool, pool.views
        self._core, self._local_page, self._device_page = core, local_page, device_page
        self._for_loads = _NOWHERE - (np.arange(1 << 32 - PAGE_BITS, dtype=np.uint32) << _TO_PAGE)
        self._for_stores = self._for_loads.copy()

    def _map(self, page: int) -> int:
        offset = self.pool.offset_of(page, self._core if page == self._local_page else None)
        self._for_loads[page] = (offset - (page << PAGE_BITS)) % (1 << 32)
        if page != self._device_page:
            self._for_stores[page] = self._for_loads[page]
        return offset

    def _indices(self, addresses: Array, access: AccessWidth) -> Array:
        for page in set((addresses >> _TO_PAGE).tolist()):
            self._map(page)
        indices: Array = (addresses + self._for_loads.take(addresses >> _TO_PAGE)) >> access.shift
        return indices

    def load(self, addresses: Array, access: AccessWidth) -> Array:
        access.check(addresses)
        indices = (addresses + self._for_loads.take(addresses >> _TO_PAGE)) >> access.shift
        try:
            values: Array = self._views[access.kind].take(indices)
        except IndexError:
            indices = self._indices(addresses, access)  # first, since it may move the pool
            values = self._views[access.kind].take(indices)
        return values

    def try_store(self, addresses: Array, values: Array, access: AccessWidth) -> bool:
        """False if a page is new or holds a device. Then nothing is stored."""
        access.check(addresses)
        try:
            self._views[access.kind][(addresses + self._for_stores.take(addresses >> _TO_PAGE)) >> access.shift] = (
                values
            )
        except IndexError:
            return False
        return True

    def store(self, addresses: Array, values: Array, access: AccessWidth) -> None:
        indices = self._indices(addresses, access)
        self._views[access.kind][indices] = values

    def _pieces(self, address: int, size: int) -> list[Array]:
        pages = range(address >> PAGE_BITS, (address + size + PAGE_BYTES - 1) >> PAGE_BITS)
        starts = [(self._map(page), address - (page << PAGE_BITS)) for page in pages]
        data = self._views["u1"]
        return [data[offset + max(start, 0) : offset + min(start + size, PAGE_BYTES)] for offset, start in starts]

    def read(self, address: int, size: int) -> bytes:
        return b"".join(piece.tobytes() for piece in self._pieces(address, size))

    def write(self, address: int, data: bytes | bytearray) -> None:
        rest = np.frombuffer(data, np.uint8)
        for piece in self._pieces(address, len(data)):
            piece[:], rest = rest[: len(piece)], rest[len(piece) :]
