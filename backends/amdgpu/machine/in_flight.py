"""Finds a wave that reads LDS which another wave was still writing when they passed a barrier."""

from dataclasses import dataclass

import numpy as np

from wavecheck.backends.amdgpu.machine.lanes import LaneMask
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import flatten


@dataclass(eq=False, slots=True)
class LdsAccess:
    """One instruction's accesses. It holds what the instruction had at hand, as it is seldom looked at again."""

    lanes: LaneMask
    waves: Array
    groups: Array
    addresses: Array
    size: int

    def touched(self) -> tuple[Array, Array]:
        """The wave of each byte touched, and a key for its work-group and address."""
        chosen, shape = self.lanes.indices, self.lanes.shape
        starts = flatten(self.groups << 32 | self.addresses.astype(np.intp), shape)[chosen]
        return flatten(self.waves, shape)[chosen].repeat(self.size), (starts[:, None] + np.arange(self.size)).ravel()


class StoresInFlight:
    """The bytes whose stores nothing had waited for at their work-group's latest barrier."""

    def __init__(self) -> None:
        self.table: Array = np.empty((3, 0), np.intp)  # rows: keys (sorted), waves, instruction addresses

    def __len__(self) -> int:
        return int(self.table.shape[1])

    def forget(self, groups: Array) -> None:
        self.table = self.table[:, ~np.isin(self.table[0] >> 32, groups)]

    def add(self, store: LdsAccess, waves: Array, address: int) -> None:
        """Note the part of a store that `waves` made."""
        writers, keys = store.touched()
        rows = np.stack([keys, writers, np.full(len(keys), address)])[:, np.isin(writers, waves)]
        table = np.concatenate([self.table, rows], axis=1)
        self.table = table[:, table[0].argsort(kind="stable")]

    def overtaken_by(self, load: LdsAccess) -> tuple[int, int] | None:
        """For the first access to read another wave's store: its number, and the store's address."""
        readers, keys = load.touched()
        found, writers, addresses = self.table.take(self.table[0].searchsorted(keys), axis=1, mode="clip")
        early = np.flatnonzero((found == keys) & (writers != readers))
        return (int(early[0]) // load.size, int(addresses[early[0]])) if len(early) else None
