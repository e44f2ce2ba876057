"""The accesses that the race detector has logged, and their table by cell of memory."""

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


class Cells(NamedTuple):
    """Accesses cut into cells of one size, sorted by cell and then by time."""

    cell: Array
    time: Array
    role: Array
    site: Array
    group: Array
    item: Array
    value: Array


def bytes_of(entry: LoggedAccess) -> int:
    rows, columns = max(len(entry.groups), len(entry.addresses)), max(entry.items.shape[1], entry.addresses.shape[1])
    return int(rows * columns * entry.size)


def without_inputs(log: list[LoggedAccess]) -> list[LoggedAccess]:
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


def tabulate(log: list[LoggedAccess], is_shared: bool) -> tuple[Cells, int]:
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
    return Cells(cell[order], *columns, np.concatenate(values)[order]), unit
