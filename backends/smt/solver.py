"""Decides formulas with Bitwuzla, within a budget that is counted in the solver's own steps and not in time."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, repeat
from operator import length_hint
from typing import Any

import bitwuzla
from bitwuzla import Kind

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.smt import floats
from wavecheck.backends.smt.formulas import FALSE, Formula, all_of, select, unknown

# Bitwuzla asks whether to stop after each few steps of its search.
STEPS = 100_000
MOST_GATES = 1_500_000  # estimated, since it does not ask while it turns a formula into gates
OVER_BUDGET = "the solver's budget ran out"

_KINDS = {"eq": Kind.EQUAL, "lshr": Kind.BV_SHR}
_LOGIC = {"not": Kind.NOT, "and": Kind.AND, "or": Kind.OR, "xor": Kind.XOR}
_COMPARISONS = ("eq", "ult", "slt")
_COSTLY_FLOATS = {"add": 1, "mul": 2, "fma": 8, "div": 12, "sqrt": 12}  # gates, in squares of the width
_FLOAT_KINDS = {
    **{name: Kind[f"FP_{name.upper()}"] for name in _COSTLY_FLOATS},
    "round": Kind.FP_RTI,
    "convert": Kind.FP_TO_FP_FROM_FP,
    "from signed": Kind.FP_TO_FP_FROM_SBV,
    "from unsigned": Kind.FP_TO_FP_FROM_UBV,
    "to signed": Kind.FP_TO_SBV,
    "to unsigned": Kind.FP_TO_UBV,
}


class Solver:
    """All its queries share one budget. When that is spent, they raise `Unsupported`."""

    def __init__(self) -> None:
        self.steps = STEPS

    def can_hold(self, *conditions: Formula) -> bool:
        """False is certain. True may rest on float arithmetic that was taken for unknown functions."""
        return self._search(all_of(conditions), (), exact=False) is not None

    def example(self, *conditions: Formula, shown: Iterable[Formula] = ()) -> dict[Formula, int] | None:
        """The values of some formulas, on an input for which all the conditions hold; None if there is none."""
        goal = all_of(conditions)
        has_costly_floats = any(
            each.operation == "float" and each.parameter[0] in _COSTLY_FLOATS for each in _parts_of(goal)
        )
        if has_costly_floats and not self.can_hold(goal):
            return None
        return self._search(goal, list(shown), exact=True)

    def _search(self, goal: Formula, shown: Iterable[Formula], *, exact: bool) -> dict[Formula, int] | None:
        if goal is FALSE:
            return None
        translation, options = _Translation(exact), bitwuzla.Options()
        options.set(bitwuzla.Option.PRODUCE_MODELS, bool(shown))
        terms = {each: translation.bits(each) for each in shown}
        solver = bitwuzla.Bitwuzla(translation.manager, options)
        solver.assert_formula(translation.term(goal), *translation.definitions)
        patience = repeat(False, self.steps)
        solver.configure_terminator(
            partial(next, chain(patience, repeat(True)))
        )  # no Python runs, so no signal is lost
        result = solver.check_sat()
        self.steps = length_hint(patience)
        if result == bitwuzla.Result.UNKNOWN:
            raise Unsupported(OVER_BUDGET)
        if result == bitwuzla.Result.UNSAT:
            return None
        return {each: int(solver.get_value(term).value(16), 16) for each, term in terms.items()}


def _parts_of(formula: Formula) -> Iterator[Formula]:
    """The formula and all that it is made of, each once."""
    seen, pending = {formula}, [formula]
    while pending:
        yield (part := pending.pop())
        pending += (unseen := set(part.operands) - seen)
        seen |= unseen


def _canonical(x: Formula) -> Formula:
    return select(floats.is_nan(x), floats.quiet_nan(x.width), x)


class _Translation:
    """Formulas as Bitwuzla's terms. One bit becomes a Boolean."""

    def __init__(self, exact: bool) -> None:
        self.exact, self.manager = exact, bitwuzla.TermManager()
        self.definitions: list[Any] = []
        self._make = self.manager.mk_term
        self._terms: dict[Formula, Any] = {}
        self._functions: dict[tuple[object, ...], Any] = {}
        self._gates = 0

    def term(self, formula: Formula) -> Any:
        pending = [formula]
        while pending:
            if missing := [each for each in pending[-1].operands if each not in self._terms]:
                pending += missing
            elif (ready := pending.pop()) not in self._terms:
                self._terms[ready] = self._translate(ready)
        return self._terms[formula]

    def bits(self, formula: Formula) -> Any:
        term, sort = self.term(formula), self.manager.mk_bv_sort(1)
        if formula.width > 1:
            return term
        return self._make(Kind.ITE, [term, self.manager.mk_bv_one(sort), self.manager.mk_bv_zero(sort)])

    def _translate(self, formula: Formula) -> Any:
        operation, width = formula.operation, formula.width
        self._spend(width * width * 6 if operation in ("mul", "udiv", "urem") else width * 2)
        if width == 1 and operation in _LOGIC:
            return self._make(_LOGIC[operation], [self._terms[each] for each in formula.operands])
        if operation == "select":
            return self._make(Kind.ITE, [self._terms[each] for each in formula.operands])
        if operation == "any nan":
            return self.term(select(floats.is_nan(formula.operands[0]), *reversed(formula.operands)))
        term = self._on_bits(formula, [self.bits(each) for each in formula.operands])
        if width > 1 or operation in _COMPARISONS:
            return term
        return self._make(Kind.EQUAL, [term, self.manager.mk_bv_one(term.sort())])

    def _on_bits(self, formula: Formula, operands: list[Any]) -> Any:
        sort = self.manager.mk_bv_sort(formula.width)
        match formula.operation:
            case "constant":
                return self.manager.mk_bv_value(sort, f"{formula.sample:x}", 16)
            case "unknown" if operands:
                signature = [each.sort() for each in operands]
                if (key := (formula.parameter, formula.width)) not in self._functions:
                    self._functions[key] = self.manager.mk_const(self.manager.mk_fun_sort(signature, sort))
                return self._make(Kind.APPLY, [self._functions[key], *operands])
            case "unknown":
                return self.manager.mk_const(sort)
            case "extract":
                return self._make(Kind.BV_EXTRACT, operands, [formula.parameter + formula.width - 1, formula.parameter])
            case "concat":
                return self._make(Kind.BV_CONCAT, operands[::-1])
            case "float" if not self.exact and formula.parameter[0] in _COSTLY_FLOATS:
                return self.term(self._as_unknown_function(formula))
            case "float":
                return self._float(formula, operands)
        return self._make(_KINDS.get(formula.operation) or Kind[f"BV_{formula.operation.upper()}"], operands)

    def _as_unknown_function(self, formula: Formula) -> Formula:
        """It keeps what most proofs need: that the first two operands commute, and that NaNs are all alike."""
        name, operands = formula.parameter[0], [_canonical(each) for each in formula.operands]
        if name in ("add", "mul", "fma"):
            a, b = operands[:2]
            operands[:2] = select(a.below(b), a, b), select(a.below(b), b, a)
        return _canonical(unknown(repr(formula.parameter), formula.width, *operands))

    def _float(self, formula: Formula, operands: list[Any]) -> Any:
        name, rounding = formula.parameter
        self._spend(formula.width**2 * 8 * _COSTLY_FLOATS.get(name, 1))
        if not name.startswith("from"):
            operands = [self._as_float(each) for each in operands]
        operands = [self.manager.mk_rm_value(bitwuzla.RoundingMode[rounding]), *operands]
        if name.startswith("to"):
            return self._make(_FLOAT_KINDS[name], operands, [formula.width])
        indices = _format(formula.width) if name == "convert" or name.startswith("from") else []
        result = self._make(_FLOAT_KINDS[name], operands, indices)
        # SMT-LIB has no function from a float to its bits, as it has only one NaN.
        bits = self.manager.mk_const(self.manager.mk_bv_sort(formula.width))
        as_nan = self._make(Kind.EQUAL, [bits, self.term(floats.quiet_nan(formula.width))])
        as_number = self._make(Kind.EQUAL, [self._as_float(bits), result])
        self.definitions.append(self._make(Kind.ITE, [self._make(Kind.FP_IS_NAN, [result]), as_nan, as_number]))
        return bits

    def _as_float(self, bits: Any) -> Any:
        return self._make(Kind.FP_TO_FP_FROM_BV, [bits], _format(bits.sort().bv_size()))

    def _spend(self, gates: int) -> None:
        self._gates += gates
        if self._gates > MOST_GATES:
            raise Unsupported(OVER_BUDGET)


def _format(width: int) -> list[int]:
    return [floats.EXPONENT_BITS[width], floats.fraction_bits(width) + 1]
