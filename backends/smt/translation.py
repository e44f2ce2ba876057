"""Formulas as Bitwuzla's terms. What is hard for it may be hidden, which can only make more formulas satisfiable."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import bitwuzla
from bitwuzla import Kind

from wavecheck.backends.smt import floats
from wavecheck.backends.smt.formulas import Formula, parts_of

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


class Hidden(Enum):
    """The operations that are taken for unknown functions."""

    ARITHMETIC = auto()  # all on floats, and products and quotients
    COSTLY_FLOATS = auto()
    NOTHING = auto()

    def covers(self, formula: Formula) -> bool:
        if formula.operation == "float":
            return self is Hidden.ARITHMETIC or (
                self is Hidden.COSTLY_FLOATS and formula.parameter[0] in _COSTLY_FLOATS
            )
        is_general = formula.operation in ("mul", "udiv", "urem") and formula.operands[1].value is None
        return is_general and self is Hidden.ARITHMETIC


def normal_operands(formula: Formula, operands: Sequence[Formula]) -> list[Formula]:
    """Of an operation that may be hidden. They keep what most proofs need, such as that operands commute."""
    if formula.operation == "float":
        return floats.normal_operands(formula.parameter[0], operands)
    return floats.in_order(*operands) if formula.operation == "mul" else list(operands)


class View(NamedTuple):
    """How much the solver is shown."""

    hidden: Hidden
    is_local: bool = False  # each use of an unknown function is an unknown of its own

    def operands_of(self, formula: Formula) -> Sequence[Formula]:
        if self.hidden.covers(formula):
            return () if self.is_local else normal_operands(formula, formula.operands)
        return () if self.is_local and formula.operation == "unknown" else formula.operands

    def gates(self, formula: Formula) -> int:
        """An estimate."""
        if self.hidden.covers(formula) or formula.operation not in ("float", "mul", "udiv", "urem"):
            return formula.width * 2
        return formula.width**2 * (8 * _COSTLY_FLOATS.get(formula.parameter[0], 1) if formula.parameter else 6)


class Translation:
    """One bit becomes a Boolean. The `definitions` must be asserted with the terms."""

    def __init__(self, view: View) -> None:
        self.view, self.manager = view, bitwuzla.TermManager()
        self.definitions: list[Any] = []
        self.gates = 0
        self._make = self.manager.mk_term
        self._terms: dict[Formula, Any] = {}
        self._functions: dict[tuple[object, ...], Any] = {}

    def term(self, formula: Formula) -> Any:
        if formula not in self._terms:
            for part in parts_of(formula, self._terms, self.view.operands_of):
                self.gates += self.view.gates(part)
                self._terms[part] = self._translate(part)
        return self._terms[formula]

    def bits(self, formula: Formula) -> Any:
        term, sort = self.term(formula), self.manager.mk_bv_sort(1)
        if formula.width > 1:
            return term
        return self._make(Kind.ITE, [term, self.manager.mk_bv_one(sort), self.manager.mk_bv_zero(sort)])

    def _translate(self, formula: Formula) -> Any:
        operation, width = formula.operation, formula.width
        if width == 1 and operation in _LOGIC:
            return self._make(_LOGIC[operation], [self._terms[each] for each in formula.operands])
        if operation == "select":
            return self._make(Kind.ITE, [self._terms[each] for each in formula.operands])
        term = self._on_bits(formula, [self.bits(each) for each in self.view.operands_of(formula)])
        if width > 1 or operation in _COMPARISONS:
            return term
        return self._make(Kind.EQUAL, [term, self.manager.mk_bv_one(term.sort())])

    def _on_bits(self, formula: Formula, operands: list[Any]) -> Any:
        if formula.operation == "unknown" or self.view.hidden.covers(formula):
            return self._unknown(formula, operands)
        match formula.operation:
            case "constant":
                return self.manager.mk_bv_value(self.manager.mk_bv_sort(formula.width), f"{formula.sample:x}", 16)
            case "extract":
                return self._make(Kind.BV_EXTRACT, operands, [formula.parameter + formula.width - 1, formula.parameter])
            case "concat":
                return self._make(Kind.BV_CONCAT, operands[::-1])
            case "float":
                return self._float(formula, operands)
        return self._make(_KINDS.get(formula.operation) or Kind[f"BV_{formula.operation.upper()}"], operands)

    def _unknown(self, formula: Formula, operands: list[Any]) -> Any:
        sort, signature = self.manager.mk_bv_sort(formula.width), [each.sort() for each in operands]
        if not operands:
            return self.manager.mk_const(sort)
        key = formula.operation, formula.parameter, formula.width, *(each.bv_size() for each in signature)
        if key not in self._functions:
            self._functions[key] = self.manager.mk_const(self.manager.mk_fun_sort(signature, sort))
        return self._make(Kind.APPLY, [self._functions[key], *operands])

    def _float(self, formula: Formula, operands: list[Any]) -> Any:
        name, rounding = formula.parameter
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


def _format(width: int) -> list[int]:
    return [floats.EXPONENT_BITS[width], floats.fraction_bits(width) + 1]
