"""A flat 32-bit address space. A page gets the next part of one segment when it is first touched."""

from collections.abc import Iterator

import numpy as np

from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import UNSIGNED
from wavecheck.backends.simt.segments import Segments

PAGE_BITS = 16
PAGE_BYTES = 1 << PAGE_BITS
MAX_BYTES = 1 << 29

_TO_PAGE = np.array(PAGE_BITS, np.uint32)
_LOW_BITS = {size: np.array(size - 1, np.uint32) for size in UNSIGNED}
_TO_INDEX = {size: np.array(size.bit_length() - 1, np.uint32) for size in UNSIGNED}


class Pages:
    """Those of all cores. `words` has the segment as elements of each size."""

    def __init__(self, seed: int) -> None:
        self._segment = Segments("memory", 1, MAX_BYTES, seed, interleaved=True)  # which takes room only as it is used
        self._starts: dict[tuple[int, int | None], int] = {}  # by page, and by core for a core's own
        self.words: dict[int, Array] = {}

    def start_of(self, page: int, core: int | None) -> int:
        if (page, core) not in self._starts:
            start = self._starts[page, core] = len(self._starts) * PAGE_BYTES
            if not (found := self._segment.words_at(np.zeros(1, np.intp), np.array([start + PAGE_BYTES - 1]), 1)):
                message = f"the program has touched more than the limit of {MAX_BYTES >> 20} MiB of memory"
                raise Fault(FaultKind.BOUNDS, message)
            self.words.update((size, found[0].view(dtype)) for size, dtype in UNSIGNED.items())
        return self._starts[page, core]


class PageTable:
    """What one core adds to each page's addresses to reach the segment.

    An unknown page leads past its end, as the device page does for a store, so NumPy's own bounds check finds them.
    """

    def __init__(self, pages: Pages, core: int, local_page: int | None, device_page: int) -> None:
        self._pages, self._words = pages, pages.words
        self._core, self._local_page, self._device_page = core, local_page, device_page
        self._for_loads = MAX_BYTES - (np.arange(1 << 32 - PAGE_BITS, dtype=np.uint32) << _TO_PAGE)
        self._for_stores = self._for_loads.copy()
        self.unwritten_local = b"" if local_page is None else self.read(local_page << PAGE_BITS, PAGE_BYTES)

    def _map(self, page: int) -> Array:
        start = self._pages.start_of(page, self._core if page == self._local_page else None)
        self._for_loads[page] = (start - (page << PAGE_BITS)) % (1 << 32)
        if page != self._device_page:
            self._for_stores[page] = self._for_loads[page]
        return self._words[1][start : start + PAGE_BYTES]

    def _mapped(self, addresses: Array, size: int) -> Array:
        for page in set((addresses >> _TO_PAGE).tolist()):
            self._map(page)
        return _indices(self._for_loads, addresses, size)

    def load(self, addresses: Array, size: int) -> Array:
        try:
            return self._words[size].take(_indices(self._for_loads, addresses, size))
        except IndexError:
            indices = self._mapped(addresses, size)  # first, since it may move the segment
            return self._words[size].take(indices)

    def try_store(self, addresses: Array, values: Array, size: int) -> bool:
        """False if a page is new or holds a device. Then nothing is stored."""
        try:
            self._words[size][_indices(self._for_stores, addresses, size)] = values
        except IndexError:
            return False
        return True

    def store(self, addresses: Array, values: Array) -> None:
        indices = self._mapped(addresses, values.itemsize)
        self._words[values.itemsize][indices] = values

    def _pieces(self, address: int, size: int) -> Iterator[Array]:
        for start in range(address & -PAGE_BYTES, address + size, PAGE_BYTES):
            yield self._map(start >> PAGE_BITS)[max(address - start, 0) : address + size - start]

    def read(self, address: int, size: int) -> bytes:
        return b"".join(piece.tobytes() for piece in self._pieces(address, size))

    def write(self, address: int, data: bytes | bytearray) -> None:
        rest = np.frombuffer(data, np.uint8)
        for piece in self._pieces(address, len(data)):
            piece[:], rest = rest[: len(piece)], rest[len(piece) :]


def _indices(table: Array, addresses: Array, size: int) -> Array:
    if size > 1 and np.count_nonzero(wrong := addresses & _LOW_BITS[size]):
        thread = int(wrong.nonzero()[0][0])
        raise Fault(FaultKind.ALIGNMENT, f"address {addresses[thread]:#x} is not a multiple of {size}", thread)
    indices: Array = (addresses + table.take(addresses >> _TO_PAGE)) >> _TO_INDEX[size]
    return indices
