"""Holds each path through the code to the memory model and to the IR's cache policies, by the trials' own checks.

Those go by addresses. Each base gets a made-up one of its own, as two accesses need the most care when they are apart.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count

import numpy as np

from wavecheck.backends.accesses import Access
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.history import Event, History
from wavecheck.backends.integers import signed
from wavecheck.backends.ir.evaluator.ordering import LoggedStep, has_cache_policy
from wavecheck.backends.ir.symbolic.storage import Storage
from wavecheck.backends.proofs import SymbolicSubject
from wavecheck.backends.smt.formulas import Formula
from wavecheck.backends.smt.premises import Case
from wavecheck.backends.trials import Space
from wavecheck.harness.prove.memory import CodesMemory

UNORDERED = "the memory model or a cache policy may be broken on some path"
_APART = 1 << 50
_THREAD = np.zeros(1, int)

Judge = Callable[[Sequence[LoggedStep], History], bool]  # of what the IR does in thread 0, and what the code does


def _is_seen(access: Access) -> bool:
    return access.space in (Space.GLOBAL, Space.LOCAL) and access.address is not None


class Coherence:
    def __init__(self, is_coherent: Judge, expected: Storage, memory: CodesMemory, target: SymbolicSubject) -> None:
        self._is_coherent, self._expected, self._memory, self._target = is_coherent, expected, memory, target
        self._made = [each for each in memory.accesses if _is_seen(each) and not memory.is_constant(each)]
        self._starts: dict[Formula | None, int] = defaultdict(count(_APART, _APART).__next__)
        seen = [each for each in expected.touches if _is_seen(each.access)]
        self.matters = bool(expected.fences) or any(x.is_ordered or has_cache_policy(x.instruction) for x in seen)

    @property
    def conditions(self) -> list[Formula]:
        expected = self._expected
        return [
            *(each.access.happens for each in expected.touches),
            *(each.happens for each in expected.fences),
            *(each.happens for each in self._made),
            *self._target.paths,
        ]

    def check(self, case: Case) -> None:
        made = [each for each in self._made if case.holds(each.happens)]
        events = [(each, Event(0, each.act, each.space, self._place(each), each.size)) for each in made]
        is_coherent = self._is_coherent(list(self._log(case)), self._target.history(case, events))
        if not is_coherent or not all(map(self._memory.is_traced, made)):
            raise Unsupported(UNORDERED)

    def _place(self, access: Access) -> int:
        assert access.address is not None
        base, offset = access.address.split()
        return self._starts[base] + (signed(offset, access.address.width) + _APART // 2) % _APART

    def _log(self, case: Case) -> Iterator[LoggedStep]:
        fences, touches = self._expected.fences, self._expected.touches
        for position in range(len(touches) + 1):
            due = (each for each in fences if each.touches_before == position and case.holds(each.happens))
            yield from (LoggedStep(each.instruction, _THREAD) for each in due)
            for touch in touches[position : position + 1]:
                if _is_seen(access := touch.access) and case.holds(access.happens):
                    addresses = np.array([self._place(access)], np.uint64)
                    yield LoggedStep(touch.instruction, _THREAD, access.space, addresses, access.size)
