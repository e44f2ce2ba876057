"""Conditional assembly, and the directives that report to the user."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from functools import partial

from wavecheck.backends.errors import InputError
from wavecheck.backends.mc.assembler import Assembler, Directive
from wavecheck.backends.mc.parser import Operands
from wavecheck.backends.mc.source import OpenCondition

Test = Callable[[Assembler, Operands], bool]


def _branch(test: Test, assembler: Assembler, operands: Operands, closed: bool) -> None:
    condition = assembler.conditions[-1]
    assembler.skipping = condition.decided = True  # which stands if the test is malformed
    if closed:
        operands.rest()
    else:
        condition.decided = test(assembler, operands)
        assembler.skipping = not condition.decided


def _if(test: Test, assembler: Assembler, operands: Operands) -> None:
    assembler.conditions.append(OpenCondition(assembler.place, assembler.skipping))
    _branch(test, assembler, operands, closed=assembler.skipping)


def _open_condition(assembler: Assembler, directive: str) -> OpenCondition:
    if not assembler.conditions or assembler.conditions[-1].in_else:
        raise InputError(f"{directive} does not follow an .if or an .elseif")
    return assembler.conditions[-1]


def _else_if(assembler: Assembler, operands: Operands) -> None:
    _branch(_TESTS[".if"], assembler, operands, closed=_open_condition(assembler, ".elseif").decided)


def _else(assembler: Assembler, operands: Operands) -> None:
    condition = _open_condition(assembler, ".else")
    assembler.skipping, condition.in_else = condition.decided, True


def _end_if(assembler: Assembler, operands: Operands) -> None:
    if not assembler.conditions:
        raise InputError(".endif does not follow an .if or an .else")
    assembler.skipping = assembler.conditions.pop().outer_skipping


def _against_zero(compare: Callable[[int, int], bool]) -> Test:
    return lambda _, operands: compare(operands.absolute(), 0)


def _negated(test: Test) -> Test:
    return lambda assembler, operands: not test(assembler, operands)


def _is_defined(assembler: Assembler, operands: Operands) -> bool:
    name = assembler.symbols.current.get(operands.identifier())
    return name is not None and name.defined


def _is_blank(_: Assembler, operands: Operands) -> bool:
    return not operands.rest()


def _same_text(_: Assembler, operands: Operands) -> bool:
    left, comma, right = operands.rest().partition(",")
    if not comma:
        raise operands.error("expected comma")
    return left.strip() == right.strip()


def _same_strings(_: Assembler, operands: Operands) -> bool:
    left = operands.string()
    operands.expect(",")
    return left == operands.string()


def _error(assembler: Assembler, operands: Operands) -> None:
    raise InputError(".error directive invoked in source file" if operands.at_end else operands.text_string())


def _warning(assembler: Assembler, operands: Operands) -> None:
    assembler.warn(".warning directive invoked in source file" if operands.at_end else operands.text_string())


def _print(assembler: Assembler, operands: Operands) -> None:
    print(operands.string().decode(errors="replace"), file=sys.stderr)  # standard output may be the object


_TESTS: dict[str, Test] = {
    ".if": _against_zero(operator.ne),
    **{f".if{name}": _against_zero(getattr(operator, name)) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    ".ifdef": _is_defined,
    ".ifndef": _negated(_is_defined),
    ".ifnotdef": _negated(_is_defined),
    ".ifb": _is_blank,
    ".ifnb": _negated(_is_blank),
    ".ifc": _same_text,
    ".ifnc": _negated(_same_text),
    ".ifeqs": _same_strings,
    ".ifnes": _negated(_same_strings),
}
CONDITIONALS: dict[str, Directive] = {
    **{name: partial(_if, test) for name, test in _TESTS.items()},
    ".elseif": _else_if,
    ".else": _else,
    ".endif": _end_if,
}
DIRECTIVES = CONDITIONALS | {".err": _error, ".error": _error, ".warning": _warning, ".print": _print}
