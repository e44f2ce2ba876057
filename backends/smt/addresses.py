"""Gives equal addresses one spelling. Loads from them are then the same formula, which spares the solver."""

from collections import defaultdict

from wavecheck.backends.smt.formulas import FALSE, Formula
from wavecheck.backends.smt.premises import Premises

_NEAR = 4096  # bytes from a known address, within which a new one may be that plus a constant
_MOST_GUESSES = 2


class Addresses:
    def __init__(self, premises: Premises) -> None:
        self._premises = premises
        self._bases: dict[str, list[Formula]] = defaultdict(list)  # by memory
        self._found: dict[tuple[str, Formula, Formula], Formula] = {}

    def simplified(self, memory: str, address: Formula, happens: Formula) -> Formula:
        """An address that is equal wherever the access happens. The samples suggest one, and the solver confirms it."""
        base, offset = address.split()
        if base is None or happens is FALSE or base in self._bases[memory]:
            return address
        if (memory, base, happens) not in self._found:
            self._found[memory, base, happens] = self._equal_to(self._bases[memory], base, happens)
        return self._found[memory, base, happens] + offset

    def _equal_to(self, known: list[Formula], base: Formula, happens: Formula) -> Formula:
        near = (each for each in known if abs(base.sample - each.sample) <= _NEAR)
        for each in sorted(near, key=lambda each: abs(base.sample - each.sample))[:_MOST_GUESSES]:
            guess = each + (base.sample - each.sample)
            if not self._premises.allow(happens & ~base.equals(guess)):
                return guess
        known.append(base)
        return base
