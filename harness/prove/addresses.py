"""Recognises the IR's addresses in the code's. Both sides then load the same formulas, which spares the solver."""

from collections.abc import Sequence

from wavecheck.backends.ir.symbolic.storage import Touch
from wavecheck.backends.smt.formulas import FALSE, Formula
from wavecheck.backends.smt.premises import Premises
from wavecheck.backends.trials import Space

_NEAR = 256  # bytes by which the code's access may start away from the IR's
_MOST_GUESSES = 2


class Addresses:
    def __init__(self, touches: Sequence[Touch], premises: Premises) -> None:
        self._premises = premises
        self._known = {space: list(dict.fromkeys(t.address for t in touches if t.space == space)) for space in Space}
        self._found: dict[tuple[Space, Formula, Formula], Formula] = {}

    def simplified(self, space: Space, address: Formula, happens: Formula) -> Formula:
        """The samples suggest an equal address, and the solver confirms it."""
        base, offset = address.split()
        if base is None or happens is FALSE or any(each.split()[0] is base for each in self._known[space]):
            return address
        if (space, base, happens) not in self._found:
            self._found[space, base, happens] = self._equal_to(space, address, happens) - offset
        return self._found[space, base, happens] + offset

    def _equal_to(self, space: Space, address: Formula, happens: Formula) -> Formula:
        near = (each for each in self._known[space] if abs(address.sample - each.sample) <= _NEAR)
        nearest = sorted(near, key=lambda each: abs(address.sample - each.sample))
        guesses = list(dict.fromkeys(each + (address.sample - each.sample) for each in nearest))
        for guess in guesses[:_MOST_GUESSES]:
            if not self._premises.allow(happens & ~address.equals(guess)):
                return guess
        return address
