"""A memory as one thread sees it: what it held at first, and a list of stores that may or may not have happened."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.smt.formulas import FALSE, TRUE, Formula, any_of, select

Cell = tuple[Formula, ...]  # a byte, and whatever else the user keeps about it
MOST_COMPARISONS = 60_000  # of one address with another


class Store(NamedTuple):
    happens: Formula
    address: Formula
    cell: Cell


class SymbolicMemory:
    def __init__(self, initial: Callable[[Formula], Cell]) -> None:
        self.initial = initial
        self.stores: list[Store] = []
        self._comparisons = 0

    def write(self, happens: Formula, address: Formula, cells: Sequence[Cell]) -> None:
        if happens is not FALSE:
            self.stores += [Store(happens, address + offset, cell) for offset, cell in enumerate(cells)]

    def read(self, address: Formula) -> Cell:
        hits = self._hits(address)
        cell = hits[-1][1] if hits and hits[-1][0] is TRUE else self.initial(address)
        for is_hit, stored in reversed(hits):
            cell = tuple(select(is_hit, new, old) for new, old in zip(stored, cell, strict=True))
        return cell

    def is_written(self, address: Formula) -> Formula:
        return any_of(is_hit for is_hit, _ in self._hits(address))

    def _hits(self, address: Formula) -> list[tuple[Formula, Cell]]:
        """The stores that may be to the address, from the last back to one that surely is."""
        hits, (base, offset) = [], address.split()
        for store in reversed(self.stores):
            other_base, other_offset = store.address.split()
            if other_base is base and other_offset != offset:
                continue
            self._comparisons += 1
            if self._comparisons > MOST_COMPARISONS:
                raise Unsupported("too many accesses may alias")
            hits.append((store.happens & store.address.equals(address), store.cell))
            if hits[-1][0] is TRUE:
                break
        return hits
