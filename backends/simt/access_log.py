"""The accesses that the race detector has logged, and their table by cell of memory."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import UNSIGNED, expand


class Role(IntEnum):
    LOAD = 0
    STORE = 1
    ATOMIC = 2  # whose result is not read
    EXCHANGE = 3  # one whose result is
    POLL = 4  # a load that sees other work-items' stores


class LoggedAccess(NamedTuple):
    """Accesses of one kind, as one instruction makes them. The arrays broadcast against each other."""

    time: Array | int
    role: Role
    site: Array | int
    size: int
    groups: Array
    items: Array
    addresses: Array
    values: list[Array]
    active: Array | None


class Cells(NamedTuple):
    """Accesses cut into cells of one size, sorted by cell and then by time."""

    cell: Array
    time: Array
    role: Array
    site: Array
    group: Array
    item: Array
    value: Array


class Summary(NamedTuple):
    """Of a `LoggedAccess`, which may be costly to spell out."""

    role: Role
    low: int  # no address is below this, and none at or above the next
    high: int
    volume: int  # in bytes
    spell_out: Callable[[], LoggedAccess]


def summarize(entry: LoggedAccess, is_shared: bool) -> Summary:
    rows, columns = max(len(entry.groups), len(entry.addresses)), max(entry.items.shape[1], entry.addresses.shape[1])
    span = (0, 1) if is_shared else (int(entry.addresses.min()), int(entry.addresses.max()) + entry.size)
    return Summary(entry.role, *span, int(rows * columns * entry.size), lambda: entry)


def near(log: Sequence[Summary], *roles: Role) -> Array:
    """For each, whether it may touch a byte that one in such a role does."""
    spans = np.array([each[1:3] for each in log], np.float64).reshape(-1, 2)  # near enough for buffers' addresses
    chosen = spans[[each.role in roles for each in log]]
    starts, ends = np.vstack([(-1, -1), chosen[chosen[:, 0].argsort()]]).T
    return np.asarray(np.maximum.accumulate(ends)[starts.searchsorted(spans[:, 1]) - 1] > spans[:, 0])


def _listed(entry: LoggedAccess, *arrays: Array | int) -> list[Array]:
    """Each with one element for each access."""
    active = True if entry.active is None else entry.active
    shape = np.broadcast(entry.groups, entry.items, entry.addresses, *entry.values, active).shape
    chosen = slice(None) if entry.active is None else expand(entry.active, shape).ravel()
    return [expand(np.asarray(array), shape).ravel()[chosen] for array in arrays]


def _joined(rows: list[list[Array]], count: int) -> list[Array]:
    return [np.concatenate([row[index] for row in rows], dtype=np.int64, casting="unsafe") for index in range(count)]


def _cut(log: list[LoggedAccess], counts: list[int], address: Array) -> tuple[Array, Array, int]:
    """Into cells of one size: the number of each, that of its access, and the size."""
    sizes = np.array([entry.size for entry in log])
    bits = int(np.bitwise_or.reduce(address) | np.bitwise_or.reduce(sizes)) | 8
    unit = bits & -bits
    cell, access = address >> unit.bit_length() - 1, np.arange(len(address))
    if (sizes > unit).any():
        lengths = (sizes // unit).repeat(counts)
        access = access.repeat(lengths)
        cell = (cell - (lengths.cumsum() - lengths))[access] + np.arange(len(access))
    return cell, access, unit


def is_contested(log: list[LoggedAccess], starts: Sequence[Array | int]) -> bool:
    """Whether two work-items touch a byte, and not both by loads or both by atomics. If not, there is no race.

    `starts` has what to add to each entry's addresses, to keep apart those that something orders.
    """
    rows = [_listed(each, each.addresses.astype(np.int64) + start) for each, start in zip(log, starts, strict=True)]
    counts = [len(row[0]) for row in rows]
    cell, access, _ = _cut(log, counts, *_joined(rows, 1))
    order = cell.argsort(kind="stable")  # the quickest for runs that are in order already
    cell = cell[order]
    if not len(repeats := np.flatnonzero(cell[1:] == cell[:-1])):
        return False
    (owner,) = _joined([_listed(each, each.groups << 16 | each.items) for each in log], 1)
    kind = np.array([min(each.role, Role.ATOMIC) for each in log], np.int8).repeat(counts)
    first, second = access[order[repeats]], access[order[repeats + 1]]
    shared = cell[repeats[owner[first] != owner[second]]]
    changed = cell[repeats[(kind[first] != kind[second]) | (kind[first] == Role.STORE)]]
    return bool(len(shared) and np.isin(changed, shared).any())


def tabulate(log: list[LoggedAccess], is_shared: bool) -> tuple[Cells, int]:
    """The result has the size of a cell too."""
    rows = [_listed(each, each.addresses, each.time, each.site, each.groups, each.items, *each.values) for each in log]
    counts = [len(row[0]) for row in rows]
    address, time, site, group, item = _joined(rows, 5)
    cell, access, unit = _cut(log, counts, address + (group << 32) if is_shared else address)
    values = [
        np.stack(row[5:], axis=1).view(UNSIGNED[unit]).ravel()
        if entry.values
        else np.zeros(count * entry.size // unit, UNSIGNED[unit])
        for entry, row, count in zip(log, rows, counts, strict=True)
    ]
    order = time[access].argsort(kind="stable")
    order = order[cell[order].argsort(kind="stable")]
    access, role = access[order], np.array([entry.role for entry in log]).repeat(counts)
    columns = time[access], role[access], site[access], group[access], item[access]
    return Cells(cell[order], *columns, np.concatenate(values)[order]), unit
