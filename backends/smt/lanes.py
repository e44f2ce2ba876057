"""What one lane's formulas can say of the other lanes of its wave.

Both sides run the same text in each active lane. So if two formulas are equal in one lane of any number, the values
that they stand for are equal in all, and one unknown can stand for both in the others.
"""

from functools import cached_property

from wavecheck.backends.smt.formulas import (
    TRUE,
    Formula,
    concat,
    constant,
    fields_of,
    parts_of,
    population,
    select,
    unknown,
)
from wavecheck.backends.smt.premises import Premises


class Lanes:
    def __init__(self, size: int, own: Formula, premises: Premises) -> None:
        self.size, self.own, self._premises = size, own, premises
        self.own_bit = constant(1, size) << own.resized(size)
        self.active = unknown("the other active lanes", size) | self.own_bit  # at entry
        self.uniform_unknowns: set[str] = set()  # by name. Such a function is uniform if its operands are
        self._uniform = {self.active}
        self._read: dict[Formula, str] = {}  # what the IR reads from other lanes, by dword
        self._ballots: dict[Formula, Formula] = {}  # of the IR, by condition

    def bit(self, mask: Formula, lane: Formula) -> Formula:
        return (mask >> lane.resized(self.size))[0]

    def is_uniform(self, value: Formula) -> bool:
        """True is certain."""
        parts = parts_of(value, self._uniform)
        return all(each.parameter in self.uniform_unknowns for each in parts if each.operation == "unknown")

    @cached_property
    def first(self) -> Formula:
        return (population(~self.active & self.active - 1) & self.size - 1).resized(32)

    # For the IR

    def read(self, value: Formula, lane: Formula) -> Formula:
        """As an active lane has it."""
        dwords = fields_of(value, 32)
        for index, dword in enumerate(dwords):
            if not self.is_uniform(dword):
                self._read.setdefault(dword, f"value {len(self._read)} in another lane")
                dwords[index] = self._in_lane(dword, lane)
                self._uniform |= {dwords[index]} if self.is_uniform(lane) else set()
        return concat(*dwords)

    def ballot(self, condition: Formula) -> Formula:
        if condition not in self._ballots:
            if self.is_uniform(condition):
                mask = select(condition, self.active, 0)
            else:
                others = unknown(f"ballot {len(self._ballots)}", self.size) & self.active
                mask = select(condition, others | self.own_bit, others & ~self.own_bit)
            self._ballots[condition] = mask
            self._uniform.add(mask)
        return self._ballots[condition]

    # For the code

    @property
    def has_ballots(self) -> bool:
        return bool(self._ballots)

    def recognized(self, own: Formula, lane: Formula, otherwise: Formula) -> Formula:
        """A value in another lane. It may be uniform, or the IR may have read the low bits of each dword."""
        dwords, is_active = fields_of(otherwise, 32), TRUE if lane is self.first else self.bit(self.active, lane)
        for index, ours in enumerate(fields_of(own, 32)):
            narrower = (each for each in self._read if each.width <= ours.width)
            if self.is_uniform(ours):
                dwords[index] = select(is_active, ours, dwords[index])
            elif (known := next((x for x in narrower if self._always(x.equals(ours[: x.width]))), None)) is not None:
                low = select(is_active, self._in_lane(known, lane), dwords[index][: known.width])
                dwords[index] = concat(low, dwords[index][known.width :]) if known.width < ours.width else low
        return concat(*dwords)

    def recognized_ballot(self, own: Formula, in_idle_lane: Formula) -> Formula | None:
        masks = (mask for each, mask in self._ballots.items() if self._always(each.equals(own) & ~in_idle_lane))
        return next(masks, None)

    def _in_lane(self, dword: Formula, lane: Formula) -> Formula:
        return select(lane.equals(self.own), dword, unknown(self._read[dword], dword.width, lane))

    def _always(self, condition: Formula) -> bool:
        return condition is TRUE or (bool(condition.sample) and not self._premises.allow(~condition))
