"""Loads and stores of bytes: bounds, alignment, open bits, and races between the threads of a trial."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wavecheck.backends.ir.evaluator.interface import Environment
from wavecheck.backends.ir.evaluator.objects import GENERIC, AddressMap, Object, Region, window_size
from wavecheck.backends.ir.evaluator.threads import Threads
from wavecheck.backends.ir.evaluator.values import NOWHERE, Elements, stretch
from wavecheck.backends.simt.arrays import any_in_rows
from wavecheck.backends.simt.sparse import LINE, Array, Cells, SparseMemory

RACE = "data race"
NULL_PAGE = 4096  # null is a good address in any space but the generic one, and for a volatile access

# What a byte holds besides its bits.
PLAIN, POISON, ADDRESS = 0, 1, 2  # ADDRESS: part of a pointer that is open only when read as a number

# Who has read or written a byte since the last barrier: nobody, work-item n as n + 1, or several.
# A lower number stands for the threads of one atomic instruction that hit the same address.
_NOBODY, _SEVERAL = 0, -1


class Bytes(NamedTuple):
    """uint8 arrays, `[access, byte]`."""

    data: Array
    open: Array
    kind: Array

    @staticmethod
    def blank(count: int, size: int) -> "Bytes":
        return Bytes(*np.zeros((3, count, size), np.uint8))

    def rows(self, rows: Array) -> "Bytes":
        """Some of them, given by ascending indices."""
        return self if len(rows) == len(self.data) else Bytes(*(part.take(rows, axis=0) for part in self))


class Located(NamedTuple):
    """Accesses of one size to one memory, which are in bounds and aligned."""

    region: Region
    threads: Array
    addresses: Array
    owners: Array  # as `Region.owner` numbers them
    cells: Cells  # in the sparse memory
    who: Array  # int32

    def only(self, chosen: Array) -> "Located":
        threads, addresses, owners, who = (
            each[chosen] for each in (self.threads, self.addresses, self.owners, self.who)
        )
        return Located(self.region, threads, addresses, owners, Cells(self.cells.starts[chosen], self.cells.piece), who)


class EvaluatorMemory:
    def __init__(self, environment: Environment, threads: Threads, address_map: AddressMap) -> None:
        self.threads = threads
        self.address_map, self._traits = address_map, environment.traits
        self.stores = {name: SparseMemory(contents.copy()) for name, contents in environment.contents.items()}
        self._open_initializers: list[tuple[SparseMemory, int, Bytes]] = []
        self._last_contender_id = _SEVERAL
        self._has_groups = bool((np.diff(threads.trial) == 0).any())

    def resolve(
        self, space: int, pointer: Elements, threads: Array, size: int, align: int, *, is_volatile: bool = False
    ) -> Iterator[Located]:
        """Sort accesses by memory. Threads whose access is undefined are stopped and left out."""
        everyone = (1, self.threads.count)
        if pointer.open is not None:
            threads = self._keep(threads, ~stretch(pointer.is_open, everyone)[0, threads], "undefined address")
        pointers = stretch(pointer.bits, everyone)[0, threads]
        for region, taken, addresses in self.address_map.routes(space, pointers):
            some, addresses = (threads, addresses) if taken.all() else (threads[taken], addresses[taken])
            owners = region.owner(addresses)
            inside, aligned = region.holds_for(some, addresses, owners, size), addresses & (max(align, 1) - 1) == 0
            if space == GENERIC and region.name == "global" and not is_volatile:
                inside &= addresses >= NULL_PAGE
            is_wide = addresses >> 48 != 0
            if region.name == "global" and is_wide.any() and "addr64" in self._traits:
                inside &= ~is_wide  # code for gfx6 and gfx7 puts the address in a descriptor, which holds 48 bits
            for base in self.address_map.windows.values() if region.name == "global" else ():
                # No global memory lies behind a window, or where a pointer into it may stray.
                margin = window_size(base) if base >> 32 else 0  # 32 bits have no room for one
                inside &= addresses - (base - margin) >= window_size(base) + 2 * margin
            if not (good := inside & aligned).all():
                self._keep(some, inside, f"access out of bounds in {region.name} memory")
                self._keep(some, aligned, "misaligned access")
                some, addresses, owners = some[good], addresses[good], owners[good]
            if len(some):
                yield self._locate(region, some, addresses, owners, size)

    def _keep(self, threads: Array, good: Array, reason: str) -> Array:
        self.threads.stop(threads[~good], reason)
        return np.asarray(threads[good])

    def _locate(self, region: Region, threads: Array, addresses: Array, owners: Array, size: int) -> Located:
        items = self.threads.item[threads]
        places = items.astype(np.uint64) << 32 | addresses if region.name == "private" else addresses
        cells = self.stores[region.name].locate(self.threads.trial[threads], places, size)
        return Located(region, threads, addresses, owners, cells, items.astype(np.int32) + 1)

    def peek(self, access: Located) -> Bytes:
        store, cells = self.stores[access.region.name], access.cells
        data, open, kind = map(cells.get, self._planes(store))
        if (undefined := access.region.columns.is_undefined[access.owners]).any():
            open[(undefined != 0)[:, None] & ~cells.get(store.plane("written"))] = 0xFF
        return Bytes(data, open, kind)

    def read(self, access: Located, is_invariant: bool = False) -> Bytes:
        store, cells = self.stores[access.region.name], access.cells
        cells.fill(store.plane("read"))
        if is_invariant:
            self._forbid(access, cells.get(store.plane("written")), "store to constant memory")
            cells.fill(store.plane("invariant"))
        elif self._is_shared(access):
            self._forbid(access, self._by_another(access, "writer"), RACE)
            self._note(access, "reader")
        return self.peek(access)

    def write(self, access: Located, new: Bytes) -> None:
        store, cells = self.stores[access.region.name], access.cells
        constant = (access.region.columns.is_read_only[access.owners] != 0)[:, None]
        if store.has_plane("invariant"):
            constant = constant | cells.get(store.plane("invariant"))
        self._forbid(access, constant, "store to constant memory")
        shared = self._is_shared(access)
        # Stores that change nothing do not count as races: most test kernels have all work-items store one value.
        if shared and (touched := self._by_another(access, "writer") | self._by_another(access, "reader")).any():
            self._forbid(access, touched & self._differs(access, new), RACE)
        for plane, part in zip(self._planes(store), new, strict=True):
            cells.put(plane, part, first_wins=True)  # so that the threads after the first are the culprits
        cells.fill(store.plane("written"))
        if shared and (self._note(access, "writer") or access.who.min() < 0):
            self._forbid(access, self._differs(access, new), RACE)

    def initialize(self, region: Region, start: int, initial: Bytes) -> None:
        """Give a variable its first value, in all trials."""
        store = self.stores[region.name]
        store.contents.preset(start, initial.data)
        if initial.open.any():
            self._open_initializers.append((store, start, initial))

    def begin(self) -> None:
        """Mark the open bits of initializers. This makes lines of memory, so it follows all presets."""
        trial_ids = np.arange(self.threads.trial_count)
        for store, start, initial in self._open_initializers:
            indices = store.locate(trial_ids, np.full(len(trial_ids), start, np.uint64), initial.data.shape[1]).indices
            for plane, part in zip(self._planes(store), initial, strict=True):
                plane[indices] = part

    def forget(self, local: Object, threads: Array) -> None:
        """Make some threads' copies of an alloca undefined again."""
        store = self.stores["private"]
        written = store.written()
        trial_ids, places = store.places(written)
        owners = self.threads.trial[threads] << 32 | self.threads.item[threads]
        theirs = np.isin(trial_ids << 32 | (places >> 32).astype(np.intp), owners)
        store.plane("open", np.uint8)[written[theirs & ((places & 0xFFFF_FFFF) - local.start < local.size)]] = 0xFF

    def new_contender_id(self) -> int:
        self._last_contender_id -= 1
        return self._last_contender_id

    def synchronize(self, trial_ids: Array, roles: tuple[str, ...] = ("reader", "writer")) -> None:
        """Order all accesses so far before all later ones, in the trials of a mask."""
        for name in ("global", "local"):
            store = self.stores[name]
            lines = np.flatnonzero(trial_ids[store.lines()[0]])
            for plane in roles:
                store.plane(plane, np.int32).reshape(-1, LINE)[lines] = _NOBODY

    @staticmethod
    def _planes(store: SparseMemory) -> Bytes:
        return Bytes(store.data, store.plane("open", np.uint8), store.plane("kind", np.uint8))

    def _is_shared(self, access: Located) -> bool:
        return self._has_groups and access.region.name != "private"

    def _forbid(self, access: Located, faulty_bytes: Array, reason: str) -> None:
        if faulty_bytes.any():
            self.threads.stop(access.threads[any_in_rows(faulty_bytes)], reason)

    def _differs(self, access: Located, new: Bytes) -> Array:
        old = self.peek(access)
        return np.asarray((old.data != new.data) | (old.open != new.open) | (old.kind != new.kind))

    def _by_another(self, access: Located, role: str) -> Array:
        """It broadcasts to `[access, byte]`."""
        store = self.stores[access.region.name]
        if not store.has_plane(role):
            return NOWHERE
        earlier = access.cells.get(store.plane(role, np.int32))
        return np.asarray((earlier != _NOBODY) & (earlier != access.who[:, None]))

    def _note(self, access: Located, role: str) -> bool:
        """Record who made the accesses, and tell whether any byte now has several."""
        cells, by_another = access.cells, self._by_another(access, role)
        plane = self.stores[access.region.name].plane(role, np.int32)
        who = access.who.repeat(cells.size).reshape(-1, cells.size)
        cells.put(plane, np.where(by_another, _SEVERAL, who) if by_another.any() else who)
        several = cells.get(plane) != who
        cells.fill_where(plane, several, _SEVERAL)
        return bool(several.any())
