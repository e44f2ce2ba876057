"""Reads the operands of a statement, and fits them to the syntax of a form."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Protocol, TypeVar

from wavecheck.backends.errors import InputError
from wavecheck.backends.integers import signed
from wavecheck.backends.mc.expressions import Expression, Specified, absolute_value, error_at
from wavecheck.backends.mc.lexer import IDENTIFIER
from wavecheck.backends.mc.parser import Operands
from wavecheck.backends.vortex.assembler.relocations import FIELD_FIXUPS
from wavecheck.backends.vortex.isa.fields import FIELDS, Kind
from wavecheck.backends.vortex.isa.names import (
    CSR_NUMBERS,
    FENCE_NUMBERS,
    FLOAT_NUMBERS,
    INTEGER_NUMBERS,
    MAJOR_OPCODES,
    ROUNDING_NUMBERS,
)

Values = dict[str, Expression]

_LONE_WORD = re.compile(rf"({IDENTIFIER})\s*(?=,|$)")
_BASE = re.compile(r"\(\s*(\w+)\s*\)\s*(?=,|$)")
_WORDS = {Kind.INTEGER: INTEGER_NUMBERS, Kind.FLOAT: FLOAT_NUMBERS, Kind.ROUNDING: ROUNDING_NUMBERS}
_INVALID = "invalid operand for instruction"


class Operand:
    """A lone word may be a register or a symbol, so it is read as an expression only when a form asks for one."""

    def __init__(self, cursor: Operands) -> None:
        self.start, self._cursor = cursor.position, cursor
        self._value: Expression | None = None
        word = cursor.match(_LONE_WORD)
        self.word = word[1] if word else ""
        self.base = self._read_base()
        if self.base is not None:
            self._value = 0
        elif not word:
            self._value = self._read_value()
            self.base = self._read_base()

    def _read_base(self) -> int | None:
        found = _BASE.match(self._cursor.text, self._cursor.position)
        if not found or found[1] not in INTEGER_NUMBERS:
            return None
        self._cursor.move_to(found.end())
        return INTEGER_NUMBERS[found[1]]

    def _read_value(self) -> Expression:
        expression = self._cursor.folded()
        # LLVM reads numbers up to 2**32 as the 32-bit ones that they wrap to.
        return signed(expression, 32) if isinstance(expression, int) and 0 <= expression < 1 << 32 else expression

    @property
    def value(self) -> Expression:
        if self._value is None:
            self._cursor.move_to(self.start)
            self._value = self._read_value()
            self._cursor.rest()
        return self._value

    def error(self, message: str = _INVALID) -> InputError:
        return error_at(self.start, message)


class HasSyntax(Protocol):
    @property
    def syntax(self) -> str: ...


FormT = TypeVar("FormT", bound=HasSyntax)


def fit(cursor: Operands, forms: Sequence[FormT], any_register: bool = False) -> tuple[FormT, Values]:
    """The first form that the operands fit, and their values by field. Otherwise, the error that lies furthest on."""
    operands = [Operand(cursor) for _ in cursor.each()]
    errors: list[tuple[int, bool, InputError]] = []
    for form in [form for form in forms if len(_slots(form.syntax)) == len(operands)] or forms:
        slots = _slots(form.syntax)
        values: Values = {}
        try:
            for (field, base), operand in zip(slots, operands, strict=False):
                if (operand.base is None) != (not base):
                    raise operand.error("expected an address, as in 8(sp)" if base else _INVALID)
                values[field] = _read_field(field, operand, any_register)
                if operand.base is not None:
                    values[base] = operand.base
            if len(operands) == len(slots):
                return form, values
            extra = operands[len(slots) :]
            raise extra[0].error() if extra else error_at(0, "too few operands for instruction")
        except InputError as error:
            errors.append((len(values), error.message != _INVALID, error))
    raise max(errors, key=lambda each: each[:2])[2]


@cache
def _slots(syntax: str) -> list[tuple[str, str]]:
    """Each operand's field, and that of its base register if it has one."""
    return re.findall(r"(\w+)(?:\((\w+)\))?", syntax)


def specifier_of(expression: Expression) -> str:
    return expression.specifier if isinstance(expression, Specified) else ""


def _read_field(name: str, operand: Operand, any_register: bool) -> Expression:
    if name in ("symbol", "constant", "note"):
        return _read_for_pseudo(name, operand)
    kind = FIELDS[name].kind
    if kind in _WORDS:
        words = INTEGER_NUMBERS | FLOAT_NUMBERS if any_register else _WORDS[kind]
        if operand.word not in words:
            raise operand.error("operand must be a rounding mode, such as rne" if kind is Kind.ROUNDING else _INVALID)
        return words[operand.word]
    if kind is Kind.FENCE:
        if operand.word not in FENCE_NUMBERS and (operand.word or operand.value != 0):
            raise operand.error("operand must be formed of letters selected in-order from 'iorw' or be 0")
        return FENCE_NUMBERS[operand.word]
    named = CSR_NUMBERS if kind is Kind.CSR else MAJOR_OPCODES if name == "opcode" else {}
    if operand.word in named:
        return named[operand.word]
    if kind is not Kind.TARGET and (operand.word in INTEGER_NUMBERS or operand.word in FLOAT_NUMBERS):
        raise operand.error()
    return _read_number(name, operand)


def _read_number(name: str, operand: Operand) -> Expression:
    field, value = FIELDS[name], operand.value
    if not isinstance(value, int):
        if (name, specifier_of(value)) in FIELD_FIXUPS:
            return value
        known = absolute_value(value)
        value = value if known is None else known
    if name == "word" and isinstance(value, int):
        value %= 1 << 32
    if not isinstance(value, int) or value not in field.values:
        raise operand.error(field.requirement)
    return value


def _read_for_pseudo(name: str, operand: Operand) -> Expression:
    value = operand.value
    if name == "constant":
        if not isinstance(value, int) or signed(value, 32) != value:
            raise operand.error("immediate must be an integer in the range [-2147483648, 4294967295]")
    elif name == "note":
        if specifier_of(value) != "tprel_add":
            raise operand.error()
    elif isinstance(value, int | Specified):
        raise operand.error("operand must be a bare symbol name")
    return value
