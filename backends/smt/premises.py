"""What a proof may take for granted."""

from collections.abc import Iterable, Iterator

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.smt.formulas import FALSE, TRUE, Formula, all_of, any_of, parts_of
from wavecheck.backends.smt.solver import WITHOUT_COSTLY_FLOATS, Solver
from wavecheck.backends.smt.translation import Hidden, View

MOST_CASES = 40


class Case:
    """One way for some conditions to turn out."""

    def __init__(self, values: dict[Formula, int]) -> None:
        self._values = {**values, TRUE: 1, FALSE: 0}
        self.condition = all_of(each if value else ~each for each, value in values.items())

    def holds(self, condition: Formula) -> bool:
        return bool(self._values[condition])


class Premises:
    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        self._assumptions: dict[Formula, None] = {TRUE: None}
        self._doubts: dict[Formula, None] = {FALSE: None}
        self._exclusions: dict[Formula, None] = {FALSE: None}

    def assume(self, condition: Formula) -> None:
        self._assumptions[condition] = None

    def doubt(self, condition: Formula) -> None:
        """A proof covers these inputs, but a difference on one of them may be no fault, or may not replay."""
        self._doubts[condition] = None

    def exclude(self, condition: Formula) -> None:
        """A proof covers these inputs, but no trial can be made of them."""
        self._exclusions[condition] = None

    @property
    def assumed(self) -> Formula:
        return all_of(self._assumptions)

    @property
    def doubted(self) -> Formula:
        return any_of(self._doubts)

    @property
    def excluded(self) -> Formula:
        return any_of(self._exclusions)

    def allow(self, condition: Formula) -> bool:
        """False is certain."""
        if condition is FALSE:
            return False
        has_products = any(each.operation == "mul" and Hidden.ARITHMETIC.covers(each) for each in parts_of(condition))
        views = [View(Hidden.ARITHMETIC)] * has_products + [WITHOUT_COSTLY_FLOATS]
        return all(self.solver.can_hold(self.assumed, condition, view=view) for view in views)

    def cases(self, conditions: Iterable[Formula]) -> Iterator[Case]:
        """All that are possible, and perhaps some more."""
        shown, rest = [each for each in dict.fromkeys(conditions) if each.value is None], TRUE
        for _ in range(MOST_CASES):
            values = self.solver.example(self.assumed, rest, shown=shown, view=WITHOUT_COSTLY_FLOATS) if shown else {}
            if values is None:
                return
            yield (case := Case(values))
            if (rest := rest & ~case.condition) is FALSE:
                return
        raise Unsupported("too many paths through accesses and effects that keep an order")
