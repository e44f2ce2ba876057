"""Threads that hit one address with one atomic instruction, in an order that the IR does not give.

Each function takes the value in memory and the threads' operands. It gives what memory holds after
all of them, and a set that has every old value which one of them may get.
"""

from collections.abc import Callable

import numpy as np

from wavecheck.backends.ir.evaluator.intervals import Interval, smear
from wavecheck.backends.ir.evaluator.semantics.floats import sum_in_any_order
from wavecheck.backends.ir.evaluator.semantics.waves import REDUCTIONS
from wavecheck.backends.ir.evaluator.values import Elements, choose, either, spread, stretch, wrap
from wavecheck.backends.simt.sparse import Array

Update = Callable[..., Elements]  # the new value, from the old one and the operands

# How to merge the operands of several threads into one with the same effect.
MERGES = REDUCTIONS | {"sub": np.add}


class Contenders:
    """Accesses, grouped by address. All arrays are `[element, access]`."""

    def __init__(self, addresses: Array) -> None:
        _, first, self._address, sizes = np.unique(addresses, True, True, True)
        self.first: Array = first[self._address]
        self.sizes: Array = sizes[None, self._address]
        self._order, self._starts = self._address.argsort(kind="stable"), sizes.cumsum() - sizes

    def over(self, merge: np.ufunc, values: Array) -> Array:
        ordered = stretch(values, (len(values), len(self._order)))[:, self._order]
        return np.asarray(merge.reduceat(ordered, self._starts, axis=1)[:, self._address])

    def dissenters(self, operands: list[Elements]) -> Array:
        """By access: whether its operands may differ from those of the first on its address."""
        differs = np.zeros(len(self.first), bool)
        for each in operands:
            differs |= ((each.bits != each.of_threads(self.first).bits) | each.is_open).any(axis=0)
        return np.asarray(differs & (self.first != np.arange(len(self.first))))


def commuting(
    contenders: Contenders, name: str, update: Update, old: Elements, value: Elements
) -> tuple[Elements, Elements]:
    merged = Elements.of(
        value.width, contenders.over(MERGES[name], value.signed() if name in ("min", "max") else value.bits)
    )
    final = update(old, merged.poison_where(contenders.over(np.logical_or, value.is_open)))
    changed, used = old.bits ^ final.bits, contenders.over(np.bitwise_or, value.bits)
    if name in ("add", "sub"):  # unless it wraps, the value moves one way
        turns_back = final.bits < old.bits if name == "add" else final.bits > old.bits
        wraps = turns_back | (contenders.over(np.add, value.bits.astype(np.float64)) >= 2.0 ** (old.width - 1))
        changed = wrap(used | -used, old.width) & (spread(wraps, old.width) | smear(changed))
    elif name not in ("and", "or"):
        changed = used if name == "xor" else smear(changed)
    return final, old.opened(changed).open_where(final.is_open)


def repeated(contenders: Contenders, update: Update, old: Elements, *operands: Elements) -> tuple[Elements, Elements]:
    """All threads have the same operands, so their order does not matter."""
    final, seen = update(old, *operands), old
    for turn in range(1, contenders.sizes.max()):
        goes_on = contenders.sizes > turn
        seen, before = choose(goes_on, either(seen, final), seen), final
        final = choose(goes_on, update(final, *operands), final)
        if (final.bits == before.bits).all() and (final.open_bits == before.open_bits).all():
            break
    return final, seen


def summed(contenders: Contenders, old: Interval, addend: Interval) -> tuple[Elements, Elements]:
    """A float sum in any order and any grouping."""
    scale = old.magnitude + contenders.over(np.add, addend.magnitude)
    may_be_nan = old.nan | contenders.over(np.logical_or, addend.nan)

    def after(least: Array, most: Array) -> Elements:
        low, high = old.low + contenders.over(np.add, least), old.high + contenders.over(np.add, most)
        return Elements.of_floats(
            sum_in_any_order(old.format, low, high, scale, contenders.sizes).or_anything(may_be_nan)
        )

    return after(addend.low, addend.high), after(np.minimum(addend.low, 0), np.maximum(addend.high, 0))
