"""Assembly-time expressions: their tree, their values and their printed form.

An expression that is already known is a plain `int`, signed and 64 bits wide. Anything else waits for labels
or for the linker. `str` prints either as llvm-mc does.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, TypeGuard

from wavecheck.backends.errors import InputError, Place
from wavecheck.backends.integers import signed
from wavecheck.backends.mc.objects import Binding, Section, SymbolType

_WORD = (1 << 64) - 1
_PLAIN_NAME = re.compile(r"[A-Za-z_.$][\w.$]*", re.ASCII)


def error_at(offset: int, message: str) -> InputError:
    """An error at a 0-based offset in the current statement. The assembler adds the file and the line."""
    return InputError(message, Place("", 0, offset + 1))


@dataclass(slots=True, eq=False)
class Name:
    """A symbol as the assembler knows it: a label, a variable, or still undefined."""

    text: str
    temporary: bool = False
    section: Section | None = None
    offset: int = 0
    value: Expression | None = None
    binding: Binding | None = None
    type: SymbolType = SymbolType.NOTYPE
    other: int = 0
    size: Expression = 0
    special_index: int = 0  # of a common or target-allocated symbol, whose `offset` is then its alignment
    place: Place | None = None
    settled: RelocatableValue | None = None  # the value of a variable, once it cannot change
    relocated: bool = False  # some relocation names it, so it must be in the symbol table

    @property
    def defined(self) -> bool:
        return self.section is not None or self.value is not None or self.special_index != 0

    def __str__(self) -> str:
        return format_name(self.text)


class SymbolReference(NamedTuple):
    """`name`, or `name@specifier` as in `table@rel32@lo`."""

    name: Name
    specifier: str = ""

    def __str__(self) -> str:
        return f"{self.name}{self.specifier and '@'}{self.specifier}"


class Unary(NamedTuple):
    operator: str
    operand: Expression

    def __str__(self) -> str:
        return self.operator + _nested(self.operand)


class Binary(NamedTuple):
    operator: str
    left: Expression
    right: Expression

    def __str__(self) -> str:
        sign, left, right = self
        chained = isinstance(left, Binary) and {left.operator, sign} <= {"+", "-"}
        if sign == "+" and isinstance(right, int) and right < 0:
            sign = ""
        return f"{left if chained else _nested(left)}{sign}{_nested(right)}"


class TargetCall(NamedTuple):
    """A target's function, such as `max(a, b)`."""

    function: str
    arguments: tuple[Expression, ...]
    compute: Callable[..., int]

    def __str__(self) -> str:
        return f"{self.function}({', '.join(map(str, self.arguments))})"


class Specified(NamedTuple):
    """`%specifier(operand)`, as in `%hi(table)`."""

    specifier: str
    operand: Expression

    def __str__(self) -> str:
        return f"%{self.specifier}({self.operand})"


Expression: TypeAlias = int | SymbolReference | Unary | Binary | TargetCall | Specified


def is_expression(value: object) -> TypeGuard[Expression]:
    return isinstance(value, int | SymbolReference | Unary | Binary | TargetCall | Specified)


def names_in(expression: Expression) -> Iterator[Name]:
    """From left to right."""
    pending = [expression]
    while pending:
        match pending.pop():
            case SymbolReference(name, _):
                yield name
            case Unary(_, operand) | Specified(_, operand):
                pending.append(operand)
            case Binary(_, left, right):
                pending += (right, left)
            case TargetCall(_, arguments, _):
                pending += reversed(arguments)


class RelocatableValue(NamedTuple):
    """`plus - minus + constant`: all that a relocation can express."""

    constant: int
    plus: Name | None = None
    minus: Name | None = None
    specifier: str = ""

    @property
    def absolute(self) -> bool:
        return self.plus is None and self.minus is None and not self.specifier


def _divide(left: int, right: int) -> int:
    if right == 0:
        raise InputError("division by zero")
    quotient = abs(left) // abs(right)
    return quotient if (left < 0) == (right < 0) else -quotient


def _comparison(compare: Callable[[int, int], bool]) -> Callable[[int, int], int]:
    return lambda left, right: -compare(left, right)  # true is all ones, as in GNU as


class Operator(NamedTuple):
    precedence: int
    compute: Callable[[int, int], int]


BINARY_OPERATORS = {
    "||": Operator(1, lambda left, right: int(bool(left or right))),
    "&&": Operator(2, lambda left, right: int(bool(left and right))),
    "==": Operator(3, _comparison(operator.eq)),
    "!=": Operator(3, _comparison(operator.ne)),
    "<>": Operator(3, _comparison(operator.ne)),
    "<": Operator(3, _comparison(operator.lt)),
    "<=": Operator(3, _comparison(operator.le)),
    ">": Operator(3, _comparison(operator.gt)),
    ">=": Operator(3, _comparison(operator.ge)),
    "+": Operator(4, operator.add),
    "-": Operator(4, operator.sub),
    "|": Operator(5, operator.or_),
    "!": Operator(5, lambda left, right: left | ~right),
    "^": Operator(5, operator.xor),
    "&": Operator(5, operator.and_),
    "*": Operator(6, operator.mul),
    "/": Operator(6, _divide),
    "%": Operator(6, lambda left, right: left - _divide(left, right) * right),
    "<<": Operator(6, lambda left, right: left << (right & 63)),
    ">>": Operator(6, lambda left, right: (left & _WORD) >> (right & 63)),
}
UNARY_OPERATORS: dict[str, Callable[[int], int]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
    "!": lambda operand: int(not operand),
}


def evaluate(expression: Expression) -> RelocatableValue | None:
    """The value with what is defined so far, or None if no relocation could express it."""
    return _Evaluation(use_layout=True).visit(expression)


def absolute_value(expression: Expression, use_layout: bool = True) -> int | None:
    """The value if it is a number by now. Without `use_layout`, distances between labels count as unknown."""
    if isinstance(expression, int):
        return expression
    value = _Evaluation(use_layout).visit(expression)
    return value.constant if value and value.absolute else None


class _Evaluation:
    def __init__(self, use_layout: bool) -> None:
        self.use_layout = use_layout
        self.variables: dict[Name, RelocatableValue | None] = {}
        self.open: set[Name] = set()

    def visit(self, expression: Expression) -> RelocatableValue | None:
        match expression:
            case int():
                return RelocatableValue(expression)
            case SymbolReference(name, specifier):
                return RelocatableValue(0, name, None, specifier) if specifier else self._visit_name(name)
            case Binary(sign, left, right):
                return self._combine(sign, self.visit(left), self.visit(right))
            case Unary(sign, operand):
                return self._apply_sign(sign, self.visit(operand))
            case TargetCall(_, arguments, compute):
                values = [self.visit(argument) for argument in arguments]
                numbers = [value.constant for value in values if value and value.absolute]
                return RelocatableValue(signed(compute(*numbers), 64)) if len(numbers) == len(values) else None
            case Specified(specifier, operand):
                value = self.visit(operand)
                return value._replace(specifier=specifier) if value and not value.specifier else None

    def _visit_name(self, name: Name) -> RelocatableValue | None:
        if name.value is None:
            return RelocatableValue(0, name)
        if name.settled and self.use_layout:
            return name.settled
        if name not in self.variables:
            if name in self.open:
                raise InputError(f"cyclic dependency detected for symbol '{name.text}'")
            self.open.add(name)
            value = self.variables[name] = self.visit(name.value)
            if value and value.absolute:
                name.settled = value
        return self.variables[name]

    def _apply_sign(self, sign: str, value: RelocatableValue | None) -> RelocatableValue | None:
        if value is None or sign == "+":
            return value
        if value.absolute:
            return RelocatableValue(signed(UNARY_OPERATORS[sign](value.constant), 64))
        return self._combine("-", RelocatableValue(0), value) if sign == "-" else None

    def _combine(
        self, sign: str, left: RelocatableValue | None, right: RelocatableValue | None
    ) -> RelocatableValue | None:
        if left is None or right is None:
            return None
        if left.absolute and right.absolute:
            return RelocatableValue(signed(BINARY_OPERATORS[sign].compute(left.constant, right.constant), 64))
        if sign == "+" and not (left.specifier and right.specifier):
            return self._add(left, right)
        if sign == "-" and not right.specifier:
            return self._add(left, RelocatableValue(-right.constant, right.minus, right.plus))
        return None

    def _add(self, left: RelocatableValue, right: RelocatableValue) -> RelocatableValue | None:
        constant, specifier = left.constant + right.constant, left.specifier or right.specifier
        added = [name for name in (left.plus, right.plus) if name]
        subtracted = []
        for name in filter(None, (left.minus, right.minus)):
            partners = (other for other in added if name.section and other.section is name.section)
            partner = next(partners, None) if self.use_layout and not specifier else None
            if partner:
                constant += partner.offset - name.offset
                added.remove(partner)
            else:
                subtracted.append(name)
        if len(added) > 1 or len(subtracted) > 1:
            return None
        return RelocatableValue(signed(constant, 64), next(iter(added), None), next(iter(subtracted), None), specifier)


def format_name(text: str) -> str:
    if _PLAIN_NAME.fullmatch(text):
        return text
    return '"' + text.replace("\\", "\\\\").replace("\n", "\\n").replace('"', '\\"') + '"'


def _nested(expression: Expression) -> str:
    return f"({expression})" if isinstance(expression, Binary) else str(expression)
