"""Finds two accesses to one byte that nothing orders. They are logged as they happen, and compared in bulk.

Accesses are ordered within a wave (a lane, where lanes are independent), by a barrier of their work-group, and by a
flag or lock. That is judged leniently: after the first, its work-group wrote an atomic or a flag, and then the second's
work-group read one; within a work-group, their own waves must have. A flag is what some load polls.
Atomics do not race with each other, nor stores of one value.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from wavecheck.backends.simt.access_log import (
    Cells,
    LoggedAccess,
    Role,
    Summary,
    is_contested,
    near,
    summarize,
    tabulate,
)
from wavecheck.backends.simt.masks import Array

WINDOW = 1 << 23  # bytes of accesses that are compared with each other
_WRITES = [role for role in Role if role is not Role.LOAD]  # or as good as one
_NEVER = (1 << 32) - 1  # a time
_BOUNDS = np.array([-1, np.iinfo(np.int64).max])  # around all the keys of a timeline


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


class _Timeline:
    """When something happened to each of some numbered things."""

    def __init__(self) -> None:
        self._keys: list[Array] = [_BOUNDS]

    def add(self, numbers: Array, time: Array | int) -> None:
        self._keys.append((numbers.astype(np.int64) << 32 | time).ravel())

    def _sorted(self) -> Array:
        if len(self._keys) > 1:
            self._keys = [np.sort(np.concatenate(self._keys))]
        return self._keys[0]

    def first_from(self, numbers: Array, times: Array) -> Array:
        found = self._sorted().take(self._sorted().searchsorted(numbers << 32 | times))
        return np.where(found >> 32 == numbers, found & _NEVER, _NEVER)

    def interval(self, numbers: Array, times: Array | int) -> Array:
        """A number for each stretch between the events of one thing."""
        return np.asarray(self._sorted().searchsorted(numbers << 32 | times) + numbers)


class RaceDetector:
    """Unless it is thorough, it stops after one window. A batch's work-groups go by their place in the batch."""

    def __init__(self, wave_size: int, lockstep: bool, is_thorough: bool) -> None:
        self.found: Race | None = None
        self.is_full = self._is_cut = False
        self._wave_size, self._lockstep, self._is_thorough = wave_size, lockstep, is_thorough
        self._groups, self._watched = np.zeros(0, np.intp), np.zeros(0, np.bool_)
        self._latest: tuple[Array, Array, Array] | None = None
        self._begin_window()

    def _begin_window(self) -> None:
        self._time = self._bytes = 0
        self._global: list[Summary] = []
        self._shared: list[Summary] = []
        self._since_barrier = 0  # the first of `_shared` after the last barrier that all passed together
        self._barriers, self._wave_barriers, self._signals, self._listens = (_Timeline() for _ in range(4))
        self._wave_signals, self._wave_listens = _Timeline(), _Timeline()

    def begin_batch(self, groups: Array, watched: Array) -> bool:
        self._groups, self._watched, self._latest = groups, watched, None
        return bool(watched.any()) and not self.is_full

    def watches(self) -> Array:
        """For each work-group of the batch, whether its accesses still matter."""
        return np.zeros_like(self._watched) if self.is_full else self._watched

    def barrier(self, groups: Array) -> None:
        passing = groups[self._watched[groups]]
        self._time += 1
        self._barriers.add(self._groups[passing], self._time)
        if len(passing) == np.count_nonzero(self._watched):
            latest = self._shared[self._since_barrier :]
            if all(entry.role is Role.LOAD for entry in latest):  # most are, and then they cannot race
                self._bytes -= sum(each.volume for each in latest)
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
        if self.is_full:
            return
        axis, (chosen, numbers) = int(groups.shape[1] > 1), self._among(groups)
        if not len(chosen):
            return

        def watched(array: Array) -> Array:
            return array if 1 in (array.shape[axis], groups.size) else array.take(chosen, axis)

        self._time += 1
        stored = list(map(watched, values if role is Role.STORE else ()))
        mask = None if active is None else watched(active)
        entry = LoggedAccess(self._time, role, site, size, numbers, watched(items), watched(addresses), stored, mask)
        self._add([(summarize(entry, is_shared), is_shared)])

    def _among(self, groups: Array) -> tuple[Array, Array]:
        """The places of those that are watched, and their numbers. Access after access has the same array."""
        if self._latest is None or self._latest[0] is not groups:
            chosen = self._watched.take(groups.ravel()).nonzero()[0]
            self._latest = groups, chosen, self._groups.take(groups.take(chosen, int(groups.shape[1] > 1)))
        return self._latest[1:]

    def merge(
        self,
        accesses: Iterable[tuple[Summary, bool]],
        barriers: tuple[Array, Array],
        wave_barriers: tuple[Array, Array, Array],
        duration: int,
    ) -> None:
        """All that watched work-groups did in some time, counted from 1: accesses, each with whether it is shared;
        the groups and times of barriers; and the groups, waves and times of those within waves."""
        start, groups = self._time, self._groups
        self._time += duration
        self._barriers.add(groups[barriers[0]], start + barriers[1])
        self._wave_barriers.add(_wave_key(groups[wave_barriers[0]], wave_barriers[1]), start + wave_barriers[2])

        def shifted(spell_out: Callable[[], LoggedAccess]) -> LoggedAccess:
            entry = spell_out()
            return entry._replace(time=start + entry.time, groups=groups[entry.groups])

        self._add((each._replace(spell_out=partial(shifted, each.spell_out)), its) for each, its in accesses)

    def _add(self, accesses: Iterable[tuple[Summary, bool]]) -> None:
        for entry, is_shared in accesses:
            (self._shared if is_shared else self._global).append(entry)
            self._bytes += entry.volume
        if self._bytes >= WINDOW:
            self.is_full = bool(self.check(is_cut=True)) or not self._is_thorough

    def check(self, is_cut: bool = False) -> Race | None:
        """The first race among the accesses so far. The log `is_cut` unless the launch has come to its end."""
        self._is_cut |= is_cut
        with np.errstate(all="ignore"):
            logs = {False: self._global, True: self._shared}
            may_race = any(log and self._is_contested(log, is_shared) for is_shared, log in logs.items())
            logs = {is_shared: list(compress(log, near(log, *_WRITES))) for is_shared, log in logs.items() if may_race}
            tables = {its: tabulate([each.spell_out() for each in log], its) for its, log in logs.items() if log}
            tables = {is_shared: (self._without_flags(cells), unit) for is_shared, (cells, unit) in tables.items()}
            races = [race for is_shared, table in tables.items() for race in self._races(*table, is_shared)]
        self._begin_window()
        self.found = self.found or min(races, key=lambda timed: timed[0], default=((), None))[1]
        return self.found

    def _is_contested(self, log: list[Summary], is_shared: bool) -> bool:
        """It is far quicker to find out than whether there is a race. Most of a kernel's loads are of its inputs."""
        roles, near_write = np.array([each.role for each in log]), near(log, *_WRITES)
        if not near_write[roles <= Role.STORE].any():
            return False
        matters = near(log, Role.STORE) | np.where(roles == Role.LOAD, near_write, near(log, Role.LOAD))
        entries = [each.spell_out() for each in compress(log, matters)]
        if not is_shared:
            return bool(entries) and is_contested(entries, [0] * len(entries))
        phases = [self._barriers.interval(each.groups, each.time) for each in entries]  # between barriers
        having: dict[Role, set[int]] = {Role.LOAD: set(), Role.STORE: set(), Role.ATOMIC: set()}
        own = [set(each.ravel().tolist()) for each in phases]
        for entry, numbers in zip(entries, own, strict=True):
            having[min(entry.role, Role.ATOMIC)] |= numbers
        mixed = having[Role.STORE] | having[Role.LOAD] & having[Role.ATOMIC]
        chosen = [index for index, numbers in enumerate(own) if numbers & mixed]
        return bool(chosen) and is_contested([entries[n] for n in chosen], [phases[n] << 24 for n in chosen])

    def _without_flags(self, cells: Cells) -> Cells:
        """Note who signalled and who listened, and leave out the cells that are polled."""
        if cells.role.max(initial=0) <= Role.STORE:
            return cells
        self._pair_with_exchanges(cells)
        is_flag = np.isin(cells.cell, cells.cell[cells.role == Role.POLL])
        signals = (cells.role == Role.ATOMIC) | (cells.role == Role.EXCHANGE) | is_flag & (cells.role == Role.STORE)
        for by_group, by_wave, chosen in (
            (self._signals, self._wave_signals, signals),
            (self._listens, self._wave_listens, cells.role >= Role.EXCHANGE),
        ):
            by_group.add(cells.group[chosen], cells.time[chosen])
            by_wave.add(self._wave_of(cells, chosen), cells.time[chosen])
        return Cells(*(column[~is_flag] for column in cells))

    def _pair_with_exchanges(self, cells: Cells) -> None:
        """A wave's load before its exchange begins a compare-and-swap loop, and its store after one frees a lock.

        Machine code spells both as plain accesses, and they are as good as atomic. A cut log may lack the exchange.
        """
        near = np.flatnonzero(np.isin(cells.cell, cells.cell[cells.role == Role.EXCHANGE]))
        pairs, role, time = self._by_wave(cells, near, cells.cell[near]), cells.role[near], cells.time[near]
        exchanges = _Timeline()
        exchanges.add(pairs[role == Role.EXCHANGE], time[role == Role.EXCHANGE])
        begins = (role == Role.LOAD) & (exchanges.first_from(pairs, time) != _NEVER)
        frees = (role == Role.STORE) & (exchanges.first_from(pairs, np.zeros_like(time)) < time)
        cells.role[near[begins | frees | self._is_cut & (role <= Role.STORE)]] = Role.ATOMIC

    def _by_wave(self, cells: Cells, chosen: Array, keys: Array) -> Array:
        """For some accesses, a number for each pair of a key and a wave."""
        waves = np.unique(cells.group[chosen] << 5 | cells.item[chosen] // self._wave_size, return_inverse=True)[1]
        return np.unique(np.unique(keys, return_inverse=True)[1] << 31 | waves, return_inverse=True)[1]

    def _races(self, cells: Cells, unit: int, is_shared: bool) -> Iterator[tuple[tuple[int, ...], Race]]:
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
            is_simultaneous = cells.time[one] == time and cells.site[one] == cells.site[other]
            yield (time,), Race(parties, address & _NEVER if is_shared else address, is_shared, is_simultaneous)

    def _in_one_wave(self, cells: Cells, first: Array, second: Array) -> Array:
        same_number = cells.item[first] // self._wave_size == cells.item[second] // self._wave_size
        return np.asarray(same_number & (cells.group[first] == cells.group[second]))

    def _unordered(self, cells: Cells, first: Array, second: Array, is_shared: bool) -> tuple[Array, Array]:
        barrier = self._barriers.first_from(cells.group[first], cells.time[first])
        ordered = (cells.group[first] == cells.group[second]) & (barrier < cells.time[second])
        first, second = first[~ordered], second[~ordered]
        group, time, other_time = cells.group[first], cells.time[first], cells.time[second]
        in_step = time != other_time
        if is_shared and not self._lockstep:
            met = self._wave_barriers.first_from(_wave_key(group, cells.item[first] // self._wave_size), time)
            in_step &= (met < other_time) | (cells.item[first] == cells.item[second])
        ordered = in_step & self._in_one_wave(cells, first, second)
        ordered |= self._first_heard(cells, first, second) < other_time
        return first[~ordered], second[~ordered]

    def _wave_of(self, cells: Cells, chosen: Array) -> Array:
        return _wave_key(cells.group[chosen], cells.item[chosen] // self._wave_size)

    def _first_heard(self, cells: Cells, first: Array, second: Array) -> Array:
        """When the second's side may have heard of a signal that followed the first. Waves take turns at an atomic."""
        time, teller, hearer = cells.time[first], self._wave_of(cells, first), self._wave_of(cells, second)
        told = np.minimum(self._wave_signals.first_from(teller, time) + (hearer < teller), _NEVER)
        across = self._listens.first_from(cells.group[second], self._signals.first_from(cells.group[first], time))
        return np.where(cells.group[first] == cells.group[second], self._wave_listens.first_from(hearer, told), across)

    def _without_own_value(
        self, cells: Cells, first: Array, second: Array, stores: Array, is_silent: Array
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


def _neighbours(cell: Array, chosen: Array) -> tuple[Array, Array]:
    """For each access, the chosen ones to its cell that come last before it and first after it; -1 for none."""
    places, rank = np.concatenate([[-1], np.flatnonzero(chosen), [-1]]), chosen.cumsum()
    last, following = places[rank - chosen], places[rank + 1]
    return np.where(cell[last] == cell, last, -1), np.where(cell[following] == cell, following, -1)


def _party(cells: Cells, index: int) -> Party:
    kind = Role(min(cells.role[index], Role.ATOMIC)).name.lower()
    return Party(int(cells.group[index]), int(cells.item[index]), int(cells.site[index]), kind)
