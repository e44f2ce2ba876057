"""Proves many goals with few of the solver's steps: each alone before all together, and roughly before exactly."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from zlib import crc32

from wavecheck.backends.smt.formulas import TRUE, Formula, all_of, constant, opaque, parts_of, rebuilt
from wavecheck.backends.smt.premises import Premises
from wavecheck.backends.smt.translation import Hidden, View, normal_operands

_COMMUTING = ("and", "or", "xor", "add", "mul", "eq")
_ROUGHLY = View(Hidden.ARITHMETIC, is_local=True)
_MOST_GUESSES = 2


class Goals:
    def __init__(self, premises: Premises) -> None:
        self._premises = premises
        self._valid: dict[tuple[object, ...], bool] = {}  # by shape
        self._swept: dict[Formula, Formula] = {}
        self._simulated: dict[Formula, Formula] = {}  # constants, for an input with nothing special about it
        self._alike: dict[Formula, list[Formula]] = defaultdict(list)  # by that constant

    def unproved(self, goals: Iterable[Formula]) -> Formula:
        """TRUE if all follow from the premises. Else a conjunction of some, which an input breaks."""
        pending = [self._sweep(each) for each in dict.fromkeys(goals) if each is not TRUE]
        for hidden, less in zip_longest(Hidden, [*Hidden][1:]):
            parts = list(parts_of(all_of(pending)))
            if less and all(hidden.covers(each) == less.covers(each) for each in parts):
                continue
            pending = [each for each in pending if not self._is_valid(each, View(hidden, is_local=True))]
            if not self._premises.solver.can_hold(self._premises.assumed, ~all_of(pending), view=View(hidden)):
                return TRUE
        return all_of(pending)

    def _is_valid(self, goal: Formula, view: View) -> bool:
        """With no premises. The elements of a vector have one shape, and so need one query."""
        if (shape := _shape(goal, view)) not in self._valid:
            self._valid[shape] = not self._premises.solver.can_hold(~goal, view=view)
        return self._valid[shape]

    def _sweep(self, goal: Formula) -> Formula:
        """Makes one formula of each two hard operations whose operands are equal, from the inputs up."""
        for part in parts_of(goal, self._swept):
            values = [self._simulated[each] for each in part.operands]
            swept = rebuilt(part, [self._swept[each] for each in part.operands]) if part.operands else part
            is_hard = Hidden.ARITHMETIC.covers(part)
            if is_hard or part.operation == "unknown":
                values = normal_operands(part, values) if is_hard else values
                value = constant(opaque("", (part.operation, part.parameter), part.width, *values).sample, part.width)
            else:
                value = rebuilt(part, values) if values else part
            self._simulated[part] = value
            self._swept[part] = self._first_equal(swept, self._alike[value]) if is_hard else swept
        return self._swept[goal]

    def _first_equal(self, operation: Formula, earlier: list[Formula]) -> Formula:
        def kind(formula: Formula) -> tuple[object, ...]:
            return formula.operation, formula.parameter, [each.width for each in formula.operands]

        if operation in earlier:
            return operation
        for other in (each for each in earlier[:_MOST_GUESSES] if kind(each) == kind(operation)):
            ours, theirs = (normal_operands(each, each.operands) for each in (operation, other))
            if self._is_valid(all_of(map(Formula.equals, ours, theirs)), _ROUGHLY):
                return other
        earlier.append(operation)
        return operation


def _shape(formula: Formula, view: View) -> tuple[object, ...]:
    """It is the same only for formulas that differ in nothing but the names of their unknowns."""

    def label(part: Formula) -> tuple[object, ...]:
        is_unknown = part.operation == "unknown" or view.hidden.covers(part)
        return (part.width,) if is_unknown else (part.width, part.operation, part.parameter)

    def operands_of(part: Formula) -> Sequence[Formula]:
        operands = view.operands_of(part)
        return sorted(operands, key=outlines.__getitem__) if part.operation in _COMMUTING else operands

    outlines: dict[Formula, int] = {}  # they put commuting operands in an order that names do not decide
    for part in parts_of(formula, (), view.operands_of):
        outlines[part] = crc32(repr((label(part), [outlines[each] for each in operands_of(part)])).encode())
    numbers = {part: number for number, part in enumerate(parts_of(formula, (), operands_of))}
    return tuple((*label(part), *(numbers[each] for each in operands_of(part))) for part in numbers)
