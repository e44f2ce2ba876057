"""Follows all the paths through some code at once. Those that reach one place are taken on together."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.smt.formulas import FALSE, Formula

State = TypeVar("State")
MOST_TURNS = 64
MOST_DOUBTFUL_TURNS = 8  # in which the way round a loop depends on the input
UNBOUNDED = "a loop has no small constant bound"


class Paths(Generic[State]):
    """Places are numbered so that only loops and calls go backwards.

    `merge(condition, if_true, if_false)` joins two states. `is_possible` may err on the side of True.
    """

    def __init__(self, merge: Callable[[Formula, State, State], State], is_possible: Callable[[Formula], bool]) -> None:
        self._merge, self._is_possible = merge, is_possible
        self._waiting: dict[int, tuple[Formula, State]] = {}
        self._conditions: dict[int, Formula] = {}  # on which each place was last reached
        self._turns, self._doubtful_turns = Counter[int](), Counter[int]()
        self._place = -1

    def go(self, place: int, condition: Formula, state: State) -> None:
        if condition is FALSE or (place <= self._place and not self._goes_round(place, condition)):
            return
        if place in self._waiting:
            other_condition, other = self._waiting[place]
            condition, state = _either(condition, other_condition), self._merge(condition, state, other)
        self._waiting[place] = condition, state

    def __iter__(self) -> Iterator[tuple[int, Formula, State]]:
        while self._waiting:
            self._place = place = min(self._waiting)
            self._conditions[place], state = self._waiting.pop(place)
            yield place, self._conditions[place], state

    def _goes_round(self, place: int, condition: Formula) -> bool:
        is_doubtful = condition is not self._conditions.get(place, condition)
        if is_doubtful and not self._is_possible(condition):
            return False
        self._turns[place] += 1
        self._doubtful_turns[place] += is_doubtful
        if self._turns[place] > MOST_TURNS or self._doubtful_turns[place] > MOST_DOUBTFUL_TURNS:
            raise Unsupported(UNBOUNDED)
        return True


def _either(one: Formula, other: Formula) -> Formula:
    """Where the two ways of one branch meet, the condition is again what it was before the branch."""
    if one.operation == other.operation == "and":
        for shared, way in (one.operands, one.operands[::-1]):
            if (shared & ~way) is other:
                return shared
    return one | other
