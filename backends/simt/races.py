"""Finds two accesses to one byte that nothing orders. They are logged as they happen, and compared in bulk.

Accesses are ordered within a wave (a lane, where lanes are independent), by a barrier of their work-group, and by a
flag or lock. That is judged leniently: after the first, its work-group wrote an atomic or a flag, and then the second's
work-group read one. A flag is what some load polls. Atomics do not race with each other, nor stores of one value.
"""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import UNSIGNED, expand

WINDOW = 1 << 22  # accesses that are compared with each other
_NEVER = (1 << 32) - 1  # a time


class Role(IntEnum):
    LOAD = 0
    STORE = 1
    ATOMIC = 2  # whose result is not read
    EXCHANGE = 3  # one whose result is
    POLL = 4  # a load that sees other work-items' stores


class Party(NamedTuple):
    group: int
    item: int
    site: int
    kind: str


class Race(NamedTuple):
    parties: tuple[Party, Party]  # the earlier first
    address: int
    is_shared: bool
    is_simultaneous: bool


class _Entry(NamedTuple):
    """One instruction's accesses. The arrays broadcast against each other."""

    time: int
    role: Role
    site: int
    size: int
    groups: Array
    items: Array
    addresses: Array
    values: list[Array]
    active: Array | None


class _Cells(NamedTuple):
    """Accesses cut into cells of one size, sorted by cell and then by time."""

    cell: Array
    time: Array
    role: Array
    site: Array
    group: Array
    item: Array
    value: Array


class _Events:
    """When something happened to each of some numbered things."""

    def __init__(self) -> None:
        self._keys: list[Array] = [np.array([-1, np.iinfo(np.int64).max])]

    def add(self, numbers: Array, time: Array | int) -> None:
        self._keys.append((numbers.astype(np.int64) << 32 | time).ravel())

    def first_from(self, numbers: Array, times: Array) -> Array:
        if len(self._keys) > 1:
            self._keys = [np.unique(np.concatenate(self._keys))]
        found = self._keys[0][self._keys[0].searchsorted(numbers << 32 | times)]
        return np.where(found >> 32 == numbers, found & _NEVER, _NEVER)


class RaceDetector:
    """Unless it is thorough, it stops after one window. A batch's work-groups go by their place in the batch."""

    def __init__(self, wave_size: int, lockstep: bool, is_thorough: bool) -> None:
        self.found: Race | None = None
        self.is_full = False
        self._wave_size, self._lockstep, self._is_thorough = wave_size, lockstep, is_thorough
        self._groups, self._watched = np.zeros(0, np.intp), np.zeros(0, np.bool_)
        self._begin_window()

    def _begin_window(self) -> None:
        self._time = self._count = 0
        self._global: list[_Entry] = []
        self._shared: list[_Entry] = []
        self._since_barrier = 0  # the first of `_shared` after the last barrier that all passed together
        self._barriers, self._wave_barriers, self._signals, self._listens = (_Events() for _ in range(4))

    def begin_batch(self, groups: Array, watched: Array) -> bool:
        self._groups, self._watched = groups, watched
        return bool(watched.any()) and not self.is_full

    def barrier(self, groups: Array) -> None:
        passing = groups[self._watched[groups]]
        self._time += 1
        self._barriers.add(self._groups[passing], self._time)
        if len(passing) == np.count_nonzero(self._watched):
            latest = self._shared[self._since_barrier :]
            if all(entry.role is Role.LOAD for entry in latest):  # most are, and then they cannot race
                self._count -= sum(map(_count, latest))
                del self._shared[self._since_barrier :]
            self._since_barrier = len(self._shared)

    def wave_barrier(self, groups: Array, waves: Array) -> None:
        self._time += 1
        self._wave_barriers.add(_wave_key(self._groups[groups], waves)[self._watched[groups]], self._time)

    def record(
        self,
        role: Role,
        is_shared: bool,
        site: int,
        size: int,
        groups: Array,
        items: Array,
        addresses: Array,
        values: Sequence[Array] = (),
        active: Array | None = None,
    ) -> None:
        """The arrays have two dimensions and broadcast; `groups` varies along only one. `items` count within those."""
        axis = int(groups.shape[1] > 1)
        chosen = self._watched.take(groups.ravel()).nonzero()[0]
        if self.is_full or not len(chosen):
            return

        def watched(array: Array) -> Array:
            return array if 1 in (array.shape[axis], groups.size) else array.take(chosen, axis)

        self._time += 1
        numbers, stored = self._groups.take(watched(groups)), list(map(watched, values if role is Role.STORE else ()))
        mask = None if active is None else watched(active)
        entry = _Entry(self._time, role, site, size, numbers, watched(items), watched(addresses), stored, mask)
        (self._shared if is_shared else self._global).append(entry)
        self._count += _count(entry)
        if self._count >= WINDOW:
            self.is_full = bool(self.check()) or not self._is_thorough

    def check(self) -> Race | None:
        """The first race among the accesses so far."""
        with np.errstate(all="ignore"):
            logs = {False: _relevant(self._global), True: self._shared}
            tables = {is_shared: _tabulate(log, is_shared) for is_shared, log in logs.items() if log}
            tables = {is_shared: (self._without_flags(cells), unit) for is_shared, (cells, unit) in tables.items()}
            races = [race for is_shared, table in tables.items() for race in self._races(*table, is_shared)]
        self._begin_window()
        self.found = self.found or min(races, key=lambda timed: timed[0], default=((), None))[1]
        return self.found

    def _without_flags(self, cells: _Cells) -> _Cells:
        """Note who signalled and who listened, and leave out the cells that are polled."""
        if cells.role.max(initial=0) <= Role.STORE:
            return cells
        self._pair_with_exchanges(cells)
        is_flag = np.isin(cells.cell, cells.cell[cells.role == Role.POLL])
        signals = (cells.role == Role.ATOMIC) | (cells.role == Role.EXCHANGE) | is_flag & (cells.role == Role.STORE)
        for events, chosen in ((self._signals, signals), (self._listens, cells.role >= Role.EXCHANGE)):
            events.add(cells.group[chosen], cells.time[chosen])
        return _Cells(*(column[~is_flag] for column in cells))

    def _pair_with_exchanges(self, cells: _Cells) -> None:
        """A wave's load before its exchange begins a compare-and-swap loop, and its store after one frees a lock.

        Machine code spells both as plain accesses, and they are as good as atomic.
        """
        near = np.flatnonzero(np.isin(cells.cell, cells.cell[cells.role == Role.EXCHANGE]))
        pairs, role, time = self._by_wave(cells, near, cells.cell[near]), cells.role[near], cells.time[near]
        exchanges = _Events()
        exchanges.add(pairs[role == Role.EXCHANGE], time[role == Role.EXCHANGE])
        begins = (role == Role.LOAD) & (exchanges.first_from(pairs, time) != _NEVER)
        frees = (role == Role.STORE) & (exchanges.first_from(pairs, np.zeros_like(time)) < time)
        cells.role[near[begins | frees]] = Role.ATOMIC

    def _by_wave(self, cells: _Cells, chosen: Array, keys: Array) -> Array:
        """For some accesses, a number for each pair of a key and a wave."""
        waves = np.unique(cells.group[chosen] << 5 | cells.item[chosen] // self._wave_size, return_inverse=True)[1]
        return np.unique(np.unique(keys, return_inverse=True)[1] << 31 | waves, return_inverse=True)[1]

    def _races(self, cells: _Cells, unit: int, is_shared: bool) -> Iterator[tuple[tuple[int, ...], Race]]:
        """It is enough to compare each access with the nearest writes to its cell, before and after."""
        if not (cells.cell[1:] == cells.cell[:-1]).any():
            return
        everyone, stores, loads = np.arange(len(cells.cell)), cells.role == Role.STORE, cells.role == Role.LOAD
        last_store, next_store = _neighbours(cells.cell, stores)
        is_silent = stores & (last_store >= 0) & (cells.value == cells.value[last_store])
        pairs = [
            (last_store, everyone, (last_store >= 0) & ~is_silent),
            (everyone, next_store, (next_store >= 0) & ~stores & ~is_silent[next_store]),
        ]
        if (atomics := ~stores & ~loads).any():
            last_atomic, next_atomic = _neighbours(cells.cell, atomics)
            pairs += [
                (last_atomic, everyone, loads & (last_atomic >= 0)),
                (everyone, next_atomic, loads & (next_atomic >= 0)),
            ]
        first, second = (np.concatenate([pair[side][pair[2]] for pair in pairs]) for side in (0, 1))
        first, second = self._unordered(cells, first, second, is_shared)
        if is_silent.any():
            first, second = self._without_own_value(cells, first, second, stores, is_silent)
        for index in np.lexsort((cells.item[second], cells.group[second], cells.time[second]))[:1].tolist():
            one, other = int(first[index]), int(second[index])
            address = int(cells.cell[other]) * unit
            parties, time = (_party(cells, one), _party(cells, other)), int(cells.time[other])
            yield (time,), Race(parties, address & _NEVER if is_shared else address, is_shared, cells.time[one] == time)

    def _in_one_wave(self, cells: _Cells, first: Array, second: Array) -> Array:
        same_number = cells.item[first] // self._wave_size == cells.item[second] // self._wave_size
        return np.asarray(same_number & (cells.group[first] == cells.group[second]))

    def _unordered(self, cells: _Cells, first: Array, second: Array, is_shared: bool) -> tuple[Array, Array]:
        group, time, other_group, other_time = (
            cells.group[first],
            cells.time[first],
            cells.group[second],
            cells.time[second],
        )
        ordered = (group == other_group) & (self._barriers.first_from(group, time) < other_time)
        first, second, group, time, other_group, other_time = (
            each[~ordered] for each in (first, second, group, time, other_group, other_time)
        )
        in_step = time != other_time
        if is_shared and not self._lockstep:
            met = self._wave_barriers.first_from(_wave_key(group, cells.item[first] // self._wave_size), time)
            in_step &= (met < other_time) | (cells.item[first] == cells.item[second])
        ordered = in_step & self._in_one_wave(cells, first, second)
        ordered |= self._listens.first_from(other_group, self._signals.first_from(group, time)) < other_time
        return first[~ordered], second[~ordered]

    def _without_own_value(
        self, cells: _Cells, first: Array, second: Array, stores: Array, is_silent: Array
    ) -> tuple[Array, Array]:
        """A load may race with a store that only repeats a value, if it is ordered after another store of that."""
        run = np.cumsum(stores & ~is_silent | np.append(True, cells.cell[1:] != cells.cell[:-1]))
        keys = self._by_wave(cells, np.arange(len(run)), run)
        has_own = np.isin(keys[second], keys[stores])
        harmless = is_silent[first] & (cells.role[second] == Role.LOAD)
        origins = np.flatnonzero(np.append(True, run[1:] != run[:-1]))[run[first] - 1]
        racing = self._unordered(cells, origins[harmless], second[harmless], is_shared=False)[1]
        harmless &= has_own | ~np.isin(second, racing)
        return first[~harmless], second[~harmless]


def _wave_key(groups: Array, waves: Array) -> Array:
    return np.asarray(groups << 5 & (1 << 31) - 1 | waves)


def _count(entry: _Entry) -> int:
    return max(len(entry.groups), len(entry.addresses)) * int(max(entry.items.shape[1], entry.addresses.shape[1]))


def _relevant(log: list[_Entry]) -> list[_Entry]:
    """Leave out the loads that lie apart from all writes, as those of a kernel's inputs do."""
    spans = [(int(entry.addresses.min()), int(entry.addresses.max()) + entry.size) for entry in log]
    written = sorted(span for span, entry in zip(spans, log, strict=True) if entry.role is not Role.LOAD)
    if not written:
        return []
    starts, ends = np.array(written, np.float64).T  # near enough for the addresses that buffers have
    low, high = np.array(spans, np.float64).T
    before = starts.searchsorted(high) - 1
    overlaps = (before >= 0) & (np.maximum.accumulate(ends)[before] > low)
    return [entry for entry, keep in zip(log, overlaps, strict=True) if keep]


def _tabulate(log: list[_Entry], is_shared: bool) -> tuple[_Cells, int]:
    """The result has the size of a cell too."""
    rows = []
    for entry in log:
        arrays = (entry.groups, entry.items, entry.addresses, *entry.values)
        shape = np.broadcast(*arrays, True if entry.active is None else entry.active).shape
        chosen = slice(None) if entry.active is None else expand(entry.active, shape).ravel()
        rows.append([expand(array, shape).ravel()[chosen] for array in arrays])
    counts = [len(row[0]) for row in rows]
    group, item, address = (
        np.concatenate([row[index] for row in rows], dtype=np.int64, casting="unsafe") for index in range(3)
    )
    time, role, site, size = np.array([entry[:4] for entry in log], np.int64).T
    bits = int(np.bitwise_or.reduce(address) | np.bitwise_or.reduce(size)) | 8
    unit = bits & -bits
    values = [
        np.stack(row[3:], axis=1).view(UNSIGNED[unit]).ravel()
        if entry.values
        else np.zeros(count * entry.size // unit, UNSIGNED[unit])
        for entry, row, count in zip(log, rows, counts, strict=True)
    ]
    cell = (address + (group << 32) if is_shared else address) // unit
    entries, access = np.arange(len(log)).repeat(counts), np.arange(len(cell))
    if (size > unit).any():
        lengths = (size // unit)[entries]
        access = access.repeat(lengths)
        cell = (cell - (lengths.cumsum() - lengths))[access] + np.arange(len(access))
    order = cell.argsort(kind="stable")
    access = access[order]
    entries = entries[access]
    columns = time[entries], role[entries], site[entries], group[access], item[access]
    return _Cells(cell[order], *columns, np.concatenate(values)[order]), unit


def _neighbours(cell: Array, chosen: Array) -> tuple[Array, Array]:
    """For each access, the chosen ones to its cell that come last before it and first after it; -1 for none."""
    places, rank = np.concatenate([[-1], np.flatnonzero(chosen), [-1]]), chosen.cumsum()
    last, following = places[rank - chosen], places[rank + 1]
    return np.where(cell[last] == cell, last, -1), np.where(cell[following] == cell, following, -1)


def _party(cells: _Cells, index: int) -> Party:
    kind = Role(min(cells.role[index], Role.ATOMIC)).name.lower()
    return Party(int(cells.group[index]), int(cells.item[index]), int(cells.site[index]), kind)
