"""Decides formulas with Bitwuzla, within a budget that is counted in the solver's own steps and not in time."""

from collections.abc import Iterable
from functools import partial
from itertools import chain, repeat
from operator import length_hint

import bitwuzla

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.smt.formulas import FALSE, Formula, all_of
from wavecheck.backends.smt.translation import Hidden, Translation, View

# Bitwuzla asks whether to stop after each few steps of its search. It does not while it turns a formula into gates.
STEPS = 400_000
GATES_A_STEP = 10
STEPS_A_QUERY = 100
MOST_GATES = 1_500_000  # in one query
OVER_BUDGET = "the solver's budget ran out"

EXACT, WITHOUT_COSTLY_FLOATS = View(Hidden.NOTHING), View(Hidden.COSTLY_FLOATS)


class Solver:
    """All its queries share one budget. When that is spent, they raise `Unsupported`."""

    def __init__(self) -> None:
        self.steps = STEPS

    def can_hold(self, *conditions: Formula, view: View = WITHOUT_COSTLY_FLOATS) -> bool:
        """False is certain. True may rest on what the view hides."""
        return self.example(*conditions, view=view) is not None

    def example(
        self, *conditions: Formula, shown: Iterable[Formula] = (), view: View = EXACT
    ) -> dict[Formula, int] | None:
        """The values of some formulas, on an input for which all the conditions hold; None if there is none."""
        if (goal := all_of(conditions)) is FALSE:
            return None
        translation, options = Translation(view), bitwuzla.Options()
        terms = {each: translation.bits(each) for each in shown}
        options.set(bitwuzla.Option.PRODUCE_MODELS, bool(terms))
        solver = bitwuzla.Bitwuzla(translation.manager, options)
        solver.assert_formula(translation.term(goal), *translation.definitions)
        self.steps = max(self.steps - STEPS_A_QUERY - translation.gates // GATES_A_STEP, 0)
        if not self.steps or translation.gates > MOST_GATES:
            raise Unsupported(OVER_BUDGET)
        patience = repeat(False, self.steps)
        must_stop = partial(next, chain(patience, repeat(True)))  # no Python runs, so no signal is lost
        solver.configure_terminator(must_stop)
        result = solver.check_sat()
        self.steps = length_hint(patience)
        if result == bitwuzla.Result.UNKNOWN:
            raise Unsupported(OVER_BUDGET)
        if result == bitwuzla.Result.UNSAT:
            return None
        return {each: int(solver.get_value(term).value(16), 16) for each, term in terms.items()}
