"""What a proof may take for granted."""

from wavecheck.backends.smt.formulas import FALSE, TRUE, Formula, all_of, any_of
from wavecheck.backends.smt.solver import Solver


class Premises:
    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        self._assumptions: dict[Formula, None] = {TRUE: None}
        self._doubts: dict[Formula, None] = {FALSE: None}

    def assume(self, condition: Formula) -> None:
        self._assumptions[condition] = None

    def doubt(self, condition: Formula) -> None:
        """A proof covers these inputs, but a difference on one of them may be no fault, or may not replay."""
        self._doubts[condition] = None

    @property
    def assumed(self) -> Formula:
        return all_of(self._assumptions)

    @property
    def doubted(self) -> Formula:
        return any_of(self._doubts)

    def allow(self, condition: Formula) -> bool:
        """False is certain."""
        return condition is not FALSE and self.solver.can_hold(self.assumed, condition)
