"""Finds the instructions that cannot be compiled, so that each falls back alone."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from wavecheck.backends.jit.emitter import TermEmitter
from wavecheck.backends.jit.graph import NotCompiled, RecordedBlock, RecordedInstruction, SpaceAccess, reach
from wavecheck.backends.simt.effects import RecordedAccess
from wavecheck.backends.simt.memory import UNSIGNED
from wavecheck.backends.simt.terms import Term, as_term, variable

_MOST_TERMS = 5000  # for one instruction


class _Rehearsal(TermEmitter):
    def read(self, term: Term) -> str:
        return "poison"


class Probe:
    """Tells a target, as it records a block, whether each instruction can be compiled."""

    def __init__(self, lanes: int, has_halves: bool) -> None:
        self._emitter, self._seen = _Rehearsal(lanes, has_halves), set[Term]()

    def check(self, operation: RecordedInstruction, *others: Term) -> None:
        """Raises `NotCompiled` if not."""
        records = [each.record for each in operation.effects if isinstance(each, SpaceAccess)]
        if any(each.is_private and each.size != 4 and (each.size > 4 or each.count > 1) for each in records):
            raise NotCompiled("its elements are not interleaved as words are")
        updates = [_combined(each, partial(variable, None)) for each in records if each.combine]
        terms, known = [*RecordedBlock([operation]).observed(), *operation.results, *updates, *others], len(self._seen)
        reach(terms, self._seen)
        if len(self._seen) - known > _MOST_TERMS:
            raise NotCompiled("that would take too long")
        for term in terms:
            self._emitter.value(term)


def _combined(access: RecordedAccess, operand: Callable[[np.dtype[Any]], Term]) -> Term:
    assert access.combine
    return as_term(access.combine(*(operand(UNSIGNED[access.size]) for _ in range(1 + len(access.data)))))
