"""Values, for all threads at once, with what the IR leaves open about them.

A bit is *open* if right executions may disagree on it: it is undef, it depends on an address or an
order that the compiler chooses, or it belongs to a float that has more than one right value.
Poison is open in all its bits, and also spreads to whatever is computed from it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import or_
from typing import TypeAlias

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import types
from wavecheck.backends.ir.evaluator.formats import Format
from wavecheck.backends.ir.evaluator.intervals import Interval
from wavecheck.backends.simt.sparse import Array

MAX_AGGREGATE_BYTES = 1 << 14
NOWHERE = np.zeros((1, 1), bool)


def ones(width: int) -> int:
    return (1 << width) - 1


def wrap(numbers: Array, width: int) -> Array:
    """Integers modulo 2**width: as uint64, or as Python's integers past 64 bits."""
    if width > 64:
        return np.asarray(numbers.astype(object) & ones(width))
    if numbers.dtype == object:
        return np.asarray(numbers & ones(width)).astype(np.uint64)
    return numbers.astype(np.uint64, copy=False) & ones(width)


def spread(condition: Array, width: int) -> Array:
    """All ones where the condition holds."""
    return wrap(-condition.astype(np.int64), width)


def union(masks: Iterable[Array | None]) -> Array | None:
    present = [mask for mask in masks if mask is not None]
    return reduce(or_, present) if present else None


@dataclass(slots=True)
class Elements:
    """A scalar or a vector. Arrays are `[element, thread]`, with a single column if all threads agree."""

    width: int  # of an element
    bits: Array
    open: Array | None = None
    poison: Array | None = None  # bool
    interval: Interval | None = None  # of a float: finer than `open`, and kept while it is cheap to

    @staticmethod
    def of(width: int, numbers: Array | int) -> "Elements":
        """From integers of either sign: one for all threads, one for each, or `[element, thread]`."""
        array = np.array(numbers, object) if isinstance(numbers, int) else np.asarray(numbers)
        return Elements(width, wrap(np.atleast_2d(array), width))

    @staticmethod
    def of_floats(interval: Interval) -> "Elements":
        return Elements(interval.format.width, *interval.to_bits(), interval=interval)

    def floats(self, format: Format) -> Interval:
        return self.interval or Interval.from_bits(format, self.bits, self.open)

    def signed(self) -> Array:
        if self.width > 64:
            return np.asarray(self.bits - (self.bits >> (self.width - 1) << self.width))
        return (self.bits << (64 - self.width)).view(np.int64) >> (64 - self.width)

    def numbers(self, signed: bool, room: int = 0) -> Array:
        """As signed integers that do not overflow below 2**room."""
        numbers = self.signed() if signed else self.bits
        return numbers.astype(np.int64 if max(room, self.width) < 64 else object)

    @property
    def open_bits(self) -> Array:
        return wrap(NOWHERE, self.width) if self.open is None else self.open

    @property
    def is_open(self) -> Array:
        """Where an element has any open bit."""
        return NOWHERE if self.open is None else self.open != 0

    @property
    def is_poison(self) -> Array:
        return NOWHERE if self.poison is None else self.poison

    def opened(self, bits: Array | None) -> "Elements":
        if bits is None or not bits.any():
            return self
        return Elements(self.width, self.bits, union((self.open, bits)), self.poison)

    def open_where(self, condition: Array | None) -> "Elements":
        if condition is None or not condition.any():
            return self
        interval = self.interval and self.interval.or_anything(condition)
        open = union((self.open, spread(condition, self.width)))
        return Elements(self.width, self.bits, open, self.poison, interval)

    def poison_where(self, condition: Array | None) -> "Elements":
        if condition is None or not condition.any():
            return self
        opened = self.open_where(condition)
        return Elements(self.width, self.bits, opened.open, union((self.poison, condition)), opened.interval)

    def rearranged(self, move: Callable[[Array], Array]) -> "Elements":
        """With elements or threads moved about, as `move` does it to an array."""
        if self.open is None and self.poison is None:
            return Elements(self.width, move(self.bits))
        shape = np.broadcast(self.bits, self.open_bits, self.is_poison).shape
        open, poison = (None if part is None else move(stretch(part, shape)) for part in (self.open, self.poison))
        return Elements(self.width, move(stretch(self.bits, shape)), open, poison)

    def of_threads(self, threads: Array) -> "Elements":
        return self.rearranged(lambda part: part if part.shape[1] == 1 else part.take(threads, axis=1))

    def element(self, index: int) -> "Elements":
        return self.rearranged(lambda part: part[index : index + 1])


# An array or struct is a tuple of its members.
Datum: TypeAlias = Elements | tuple["Datum", ...]


def stretch(array: Array, shape: tuple[int, ...]) -> Array:
    return array if array.shape == shape else np.broadcast_to(array, shape)


def concatenate(parts: Sequence[Elements]) -> Elements:
    """One vector of the elements of all the parts."""
    columns = max(array.shape[1] for part in parts for array in (part.bits, part.open_bits))

    def joined(field: Callable[[Elements], Array]) -> Array:
        return np.concatenate([stretch(field(part), (len(part.bits), columns)) for part in parts])

    open = joined(lambda part: part.open_bits) if any(part.open is not None for part in parts) else None
    poison = joined(lambda part: part.is_poison) if any(part.poison is not None for part in parts) else None
    return Elements(parts[0].width, joined(lambda part: part.bits), open, poison)


def choose(condition: Array, first: Elements, second: Elements) -> Elements:
    chosen = Elements(first.width, np.where(condition, first.bits, second.bits))
    if first.open is not None or second.open is not None:
        chosen.open = np.where(condition, first.open_bits, second.open_bits)
    if first.poison is not None or second.poison is not None:
        chosen.poison = np.where(condition, first.is_poison, second.is_poison)
    if chosen.open is not None and (known := first.interval or second.interval):
        chosen.interval = first.floats(known.format).where(condition, second.floats(known.format))
    return chosen


def either(first: Elements, second: Elements) -> Elements:
    """A value that may be the one or the other."""
    if known := first.interval or second.interval:
        hull = first.floats(known.format) | second.floats(known.format)
        return replace(either(replace(first, interval=None), replace(second, interval=None)), interval=hull)
    return first.opened(first.bits ^ second.bits | second.open_bits).poison_where(second.poison)


def each_member(function: Callable[..., Elements], *data: Datum) -> Datum:
    """Apply a function of scalars or vectors to the members of aggregates that have one shape."""
    aggregates = [datum for datum in data if isinstance(datum, tuple)]
    if not aggregates:
        return function(*data)
    return tuple(each_member(function, *members) for members in zip(*aggregates, strict=True))


def merged(threads: Array, new: Datum, old: "Datum | None") -> Datum:
    """A value that is new for the threads of a mask."""
    return new if old is None or old is new else each_member(partial(choose, threads[None]), new, old)


def flatten(datum: Datum) -> Iterator[Elements]:
    if isinstance(datum, Elements):
        yield datum
    else:
        for member in datum:
            yield from flatten(member)


def build(
    layout: types.DataLayout, type: types.Type, make: Callable[[types.Type, int], Elements], offset: int = 0
) -> Datum:
    """A value of any type. `make` gives each scalar or vector in it, from its type and its offset in memory."""
    if isinstance(type, types.OpaqueType):
        if type == types.VOID:
            return ()
        raise Unsupported(f"a value of type {type}")
    if not isinstance(type, types.StructType | types.ArrayType):
        return make(type, offset)
    if layout.size(type) > MAX_AGGREGATE_BYTES:
        raise Unsupported(f"an aggregate value of more than {MAX_AGGREGATE_BYTES} bytes")
    members = enumerate(types.members(type))
    return tuple(build(layout, member, make, offset + layout.offset(type, index)) for index, member in members)


def zeros(layout: types.DataLayout, type: types.Type) -> Datum:
    def zero(part: types.Type, _: int) -> Elements:
        return Elements.of(layout.bits(part.scalar), np.zeros((types.element_count(part), 1), np.uint64))

    return build(layout, type, zero)


def undefined(layout: types.DataLayout, type: types.Type, poison: bool = False) -> Datum:
    spoil = Elements.poison_where if poison else Elements.open_where
    return each_member(lambda part: spoil(part, ~NOWHERE), zeros(layout, type))


def regroup(array: Array, width: int, new_width: int) -> Array:
    """The same bits, least significant first, in elements of another width. Zeros fill the last one."""
    count, columns = array.shape
    if width == new_width:
        return array
    if width > 64 and count == 1 and new_width in (8, 16, 32, 64):  # one pass over Python's integers
        size = -(-width // new_width) * new_width // 8
        data = b"".join([each.to_bytes(size, "little") for each in array[0].tolist()])
        return np.frombuffer(data, f"<u{new_width // 8}").reshape(columns, -1).T.astype(np.uint64, order="C")
    if new_width % width == 0 and count * width % new_width == 0:
        groups = wrap(array, new_width).reshape(-1, new_width // width, columns)
        shifts = wrap(np.arange(0, new_width, width), new_width)[:, None]
        return np.asarray(np.bitwise_or.reduce(groups << shifts, axis=1))
    if width % new_width and count > 1:
        return regroup(regroup(array, width, count * width), count * width, new_width)
    shifts = wrap(np.arange(0, width, new_width), width)[:, None]
    return wrap((array[:, None] >> shifts).reshape(-1, columns), new_width)


def reinterpret(value: Elements, width: int) -> Elements:
    """A bitcast. An element that overlaps poison is poison."""

    def regrouped(array: Array) -> Array:
        return regroup(stretch(array, (len(value.bits), array.shape[1])), value.width, width)

    result = Elements(width, regrouped(value.bits), None if value.open is None else regrouped(value.open))
    return result if value.poison is None else result.poison_where(regrouped(spread(value.poison, value.width)) != 0)
