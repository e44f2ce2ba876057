"""Variables and allocas: where they lie, and what a pointer may reach.

A pointer carries no provenance. Instead each object has a *territory* around it, and address
arithmetic that crosses from one territory to another gives poison.
"""

from bisect import insort
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.evaluator.interface import UNPLACED, Environment
from wavecheck.backends.ir.evaluator.values import Elements, ones, union, wrap
from wavecheck.backends.ir.model import Value
from wavecheck.backends.ir.types import PointerType
from wavecheck.backends.simt.sparse import Array

GENERIC = 0
_SLOT = 1 << 18  # the territory of an unplaced object
_MARGIN = 1 << 16
LARGEST_UNPLACED = _SLOT - _MARGIN - 1


def window_size(base: int) -> int:
    """A window is as large as its base is aligned, up to 4 GiB."""
    return min(base & -base, 1 << 32)


@dataclass(eq=False)
class Object:
    origin: Value  # a global, an alloca, or a call that passes it by value
    start: int
    size: int
    align: int
    is_undefined: bool = False  # until written
    is_read_only: bool = False
    # By thread, for an alloca that is dynamic or has lifetime markers: 0 while it is dead. `size` is then the most.
    sizes: Array | None = None

    def sizes_for(self, count: int) -> Array:
        return np.full(count, self.size) if self.sizes is None else self.sizes

    @property
    def territory(self) -> range:
        if self.start in UNPLACED:
            return range(self.start - _MARGIN, self.start - _MARGIN + _SLOT)
        return range(self.start, self.start + self.size + 1)


class _Columns(NamedTuple):
    """The objects as arrays. Entry 0 stands for no object."""

    first: Array  # of the territory
    last: Array
    start: Array
    end: Array
    align: Array
    is_undefined: Array
    is_read_only: Array


class Region:
    """The objects of one memory, and the room beside them that may be accessed too."""

    def __init__(self, name: str, room: range) -> None:
        self.name = name
        self.room = room
        self.objects: list[Object] = []
        self._next_slot = UNPLACED.start
        self._columns: _Columns | None = None

    def add(self, origin: Value, size: int, align: int, start: int | None = None) -> Object:
        if start is None:
            if size > LARGEST_UNPLACED or self._next_slot not in UNPLACED:
                raise Unsupported(f"too many or too large objects in {self.name} memory")
            start, self._next_slot = self._next_slot + _MARGIN, self._next_slot + _SLOT
        added = Object(origin, start, size, align)
        insort(self.objects, added, key=lambda entry: (entry.start, entry.size))
        self._columns = None
        return added

    def remove(self, dead: Object) -> None:
        self.objects.remove(dead)
        self._columns = None

    @property
    def columns(self) -> _Columns:
        if self._columns is None:
            rows = [
                (each.territory.start, each.territory[-1], each.start, each.start + each.size, each.align)  # noqa: RUF005
                + (each.is_undefined, each.is_read_only)
                for each in self.objects
            ]
            self._columns = _Columns(*np.array([(0, 0, 0, 0, 1, 0, 0), *rows], np.uint64).T)
        return self._columns

    def owner(self, addresses: Array) -> Array:
        """1 + the index of the object in whose territory each address is, or 0."""
        if not self.objects:
            return np.zeros(addresses.shape, np.intp)
        index = self.columns.first.searchsorted(addresses, side="right") - 1
        return np.asarray(index * (addresses <= self.columns.last[index]))

    def holds(self, addresses: Array, owners: Array, size: int) -> Array:
        """Whether `size` bytes lie inside their owner or, having none, inside the room."""
        in_room = (addresses >= self.room.start) & (addresses <= min(self.room.stop - size, ones(64)))
        if not self.objects:
            return in_room
        inside = (addresses >= self.columns.start[owners]) & (addresses + size <= self.columns.end[owners])
        return np.where(owners, inside, in_room)

    def holds_for(self, threads: Array, addresses: Array, owners: Array, size: int) -> Array:
        """Like `holds`, with each thread's own size for a dynamic alloca."""
        inside = self.holds(addresses, owners, size)
        for number, each in enumerate(self.objects, 1):
            if each.sizes is not None:
                inside &= (owners != number) | ((addresses - each.start).astype(np.int64) + size <= each.sizes[threads])
        return inside


class Route(NamedTuple):
    """The pointers that lead into one memory."""

    region: Region
    taken: Array  # bool
    addresses: Array  # within the memory


class AddressMap:
    def __init__(self, environment: Environment) -> None:
        self.spaces = environment.spaces
        self.windows = environment.windows
        rooms = {"global": range(1 << 64), "local": range(0), "private": range(0), **environment.valid}
        self.regions = {name: Region(name, room) for name, room in rooms.items()}
        for number, space in self.spaces.items():
            if space.part:
                self.region(number).add(Value(PointerType(number)), len(space.part), 1, space.part.start)

    def region(self, space: int) -> Region:
        if space not in self.spaces:
            raise Unsupported(f"address space {space}")
        return self.regions[self.spaces[space].memory]

    def routes(self, space: int, pointers: Array) -> list[Route]:
        """Where pointers lead. Only generic pointers can lead to more than one memory."""
        routes, rest = [], np.ones(pointers.shape, bool)
        for name, base in self.windows.items() if space == GENERIC else ():
            inside = pointers - base < window_size(base)
            if inside.any():
                routes.append(Route(self.regions[name], inside, pointers - base))
                rest &= ~inside
        if not rest.any():
            return routes
        region, part = self.region(space), self.spaces[space].part
        return [*routes, Route(region, rest, pointers + part.start if part else pointers)]

    def chosen_bits(self, space: int, pointers: Elements) -> Array | None:
        """The bits of pointers that depend on where the compiler puts an object."""
        chosen = None
        for region, taken, addresses in self.routes(space, pointers.bits) if space in self.spaces else ():
            unplaced = taken & (addresses - UNPLACED.start < len(UNPLACED))
            if unplaced.any():
                above_alignment = wrap(-region.columns.align[region.owner(addresses)], pointers.width)
                chosen = np.where(unplaced, above_alignment, 0 if chosen is None else chosen)
        return chosen

    def unknown_order(self, space: int, left: Elements, right: Elements) -> Array | None:
        """Where comparing pointers depends on where the compiler puts objects. None of them is at null."""
        chosen = union(self.chosen_bits(space, each) for each in (left, right))
        if chosen is None:
            return None
        null = self.spaces[space].null or 0
        apart = left.bits // _SLOT != right.bits // _SLOT
        return np.asarray((chosen != 0) & apart & (left.bits != null) & (right.bits != null))
