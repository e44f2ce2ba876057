"""Follows the lanes in which compiled code may have other bits than the interpreter.

LLVM leaves open the sign and payload of a NaN that arithmetic makes, and a few primitives are compiled only for their
usual values. A wave need stop for that only if the result is used. A masked write drops it in the inactive lanes, and
the last step of a division drops the NaNs that the others make of a zero.
"""

from collections.abc import Callable, Iterable
from functools import reduce
from operator import or_

import numpy as np

from wavecheck.backends.simt.cross_lane import ballot, shuffle
from wavecheck.backends.simt.terms import BOOL, Primitive, Term, Value, as_term

_Flags = frozenset[Term]  # a term is in doubt where any holds
_NONE: _Flags = frozenset()
_MOST_FLAGS = 4
_GIVEN = (Primitive.BITCAST, Primitive.CONSTANT, Primitive.INPUT, Primitive.LOOKUP)


class Doubts:
    def __init__(self, lanes: int, compute: Callable[[Term], Term]) -> None:
        """`compute` emits a term now, and gives one with no operands for it."""
        self._lanes, self._compute = lanes, compute
        self._flags: dict[Term, _Flags] = {}
        self._is_open: dict[Term, bool] = {}
        self._order: dict[Term, int] = {}  # of all flags, so that the code is the same each time

    def of(self, terms: Iterable[Term]) -> Term | None:
        """Where any of some terms, which have been emitted, is in doubt."""
        flags = _NONE.union(*(self._flags.get(term, _NONE) for term in terms))
        return as_term(self._any(flags)) if flags else None

    def add(self, term: Term, lanes: Value) -> None:
        self._flags[term] = self._flags.get(term, _NONE) | self._flag(lanes)

    def restrict(self, term: Term, lanes: Term) -> None:
        """Nobody will look at its other lanes."""
        if flags := self._flags.get(term):
            self._flags[term] = self._flag(self._any(flags) & self._compute(lanes))

    def forget(self) -> None:
        """All that will be used has been checked."""
        self._flags.clear()

    def copy(self, term: Term, origin: Term) -> None:
        self._flags[term] = self._flags.get(origin, _NONE)

    def follow(self, term: Term) -> None:
        """For one whose operands have been emitted."""
        given = [self._flags.get(operand, _NONE) for operand in term.operands]
        flags = self._passed_on(term, given) if any(given) else _NONE
        self._flags[term] = self._flag(self._any(flags)) if len(flags) > _MOST_FLAGS else flags
        if term.primitive is Primitive.SELECT:
            self._is_open[term] = any(map(self._may_be_open, term.operands[1:]))
        if term.primitive is Primitive.BITCAST and self._may_be_open(term.operands[0]):
            self.add(term, np.isnan(term.operands[0]))

    def _passed_on(self, term: Term, given: list[_Flags]) -> _Flags:
        primitive = term.primitive
        if primitive is Primitive.SELECT and given[1] != given[2]:
            common, condition = given[1] & given[2], self._compute(term.operands[0])
            return (
                given[0] | common | self._flag(np.where(condition, *(self._any(each - common) for each in given[1:])))
            )
        if primitive in (Primitive.AND, Primitive.OR) and term.dtype == BOOL and not all(given):
            other = self._compute(term.operands[bool(given[0])])
            return self._flag(self._any(given[0] | given[1]) & (other if primitive is Primitive.AND else ~other))
        if primitive is Primitive.BALLOT:
            return self._flag(ballot(self._any(given[0]), self._lanes) != 0)
        if primitive is Primitive.SHUFFLE and given[0]:
            return given[1] | self._flag(shuffle(self._any(given[0]), self._compute(term.operands[1])))
        return _NONE.union(*given)

    def _any(self, flags: _Flags) -> Value:
        return reduce(or_, sorted(flags, key=self._order.__getitem__)) if flags else np.False_

    def _flag(self, lanes: Value) -> _Flags:
        self._order[flag := self._compute(as_term(lanes))] = len(self._order)
        return frozenset([flag])

    def _may_be_open(self, term: Term) -> bool:
        if term.dtype.kind != "f" or term.primitive in _GIVEN:
            return False
        return self._is_open.get(term, term.primitive is Primitive.SELECT or term.operands[0].dtype.kind == "f")
