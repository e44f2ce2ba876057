"""Records of matrix instructions. Their definitions take arrays `[wave, lane, item]`, for which `Items` stands in."""

from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from wavecheck.backends.simt.cross_lane import shuffle
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.terms import OutsideVocabulary, Term, Value, as_term

Multiply = Callable[[Value, Value, Value], Value]  # A * B + C, for `[..., M, K]`, `[..., K, N]` and `[..., M, N]`
Arrange = Callable[[Value, Value, Value, Multiply], Value]  # from the lanes' items to matrices, and back to D's items


class Items(NDArrayOperatorsMixin):
    """A term for each item that a lane holds."""

    def __init__(self, terms: Sequence[Value]) -> None:
        self.terms = [as_term(term) for term in terms]
        self.dtype = self.terms[0].dtype

    def __getattr__(self, name: str) -> NoReturn:
        raise OutsideVocabulary(f"items have no {name}")

    def __getitem__(self, index: object) -> NoReturn:
        raise OutsideVocabulary("items cannot be indexed")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Value) -> "Items":
        return each(lambda term: ufunc(*(term if given is self else given for given in inputs)), self)  # type: ignore[no-any-return]

    def astype(self, dtype: DTypeLike) -> "Items":
        return Items([term.astype(dtype) for term in self.terms])

    def view(self, dtype: DTypeLike) -> "Items":
        old, new = self.dtype.itemsize, np.dtype(dtype).itemsize
        codes: list[Any] = [term.view(f"u{old}") for term in self.terms]
        if new < old:
            codes = [(code >> 8 * start).astype(f"u{new}") for code in codes for start in range(0, old, new)]
        elif new > old:
            parts = [
                [code.astype(f"u{new}") << 8 * old * n for code in codes[n :: new // old]] for n in range(new // old)
            ]
            codes = [reduce(np.bitwise_or, each) for each in zip(*parts, strict=True)]
        return Items([code.view(dtype) for code in codes])


def each(function: Callable[[Value], Value], items: Value) -> Value:
    """For a function that takes each item alone."""
    return Items(list(map(function, items.terms))) if isinstance(items, Items) else function(items)


def product(arrange: Arrange, step: Multiply, a: Items, b: Items, c: Items, lanes: int) -> Items:
    """D, where `step` adds one product to a sum. Which items meet is found by arranging their numbers."""
    numbers = [np.arange(lanes * len(items.terms)).reshape(1, lanes, -1) for items in (a, b, c)]
    depths = []

    def sources(side: int, k: int) -> Array:
        """`[item of D, lane]`"""

        def pick(rows: Array, columns: Array, addends: Array) -> Array:
            depths.append(rows.shape[-1])
            return np.broadcast_to(columns[..., k, None, :] if side else rows[..., k, None], addends.shape)

        return np.asarray(arrange(numbers[0], numbers[1], numbers[2], pick)[0].T)

    @cache
    def fetched(side: int, places: tuple[int, ...]) -> Term:
        terms = (b if side else a).terms
        lane, item = np.divmod(places, len(terms))
        choices = [(item == n, shuffle(terms[n], lane.astype(np.uint32)[None])) for n in np.unique(item)]
        return as_term(
            reduce(lambda others, choice: np.where(choice[0], choice[1], others), choices[1:], choices[0][1])
        )

    sources(0, 0)
    totals = c.terms
    for k in range(depths[0]):
        factors = ([fetched(side, tuple(places)) for places in sources(side, k).tolist()] for side in (0, 1))
        totals = list(map(step, *factors, totals))
    return Items(totals)
