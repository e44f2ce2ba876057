"""Numeric blocks: `[[#%x,NAME:EXPRESSION]]`, of which every part is optional."""

import operator
import re
from collections.abc import Callable
from typing import NamedTuple

from wavecheck.harness.filecheck.variables import (
    Declarations,
    NumberFormat,
    NumericVariable,
    PatternError,
    Values,
    name_at,
    require_name,
)

MOST_OPERATIONS = 200
MOST_PRECISION = 100_000

_FORMAT = re.compile(r"%(#?)(\.[0-9]*)?(.?)")
_DECIMAL = re.compile(r"(-?)()()()([0-9]+)")
_INTEGER = re.compile(r"(-?)(?:0[xX](?=.)([0-9a-fA-F]*)|0[bB](?=.)([01]*)|0(?:o(?=.)|(?=[0-9]))([0-7]*)|([0-9]+))")
_RADIXES = {2: 16, 3: 2, 4: 8, 5: 10}  # by the group that holds the digits


def _divide(dividend: int, divisor: int) -> int:
    if divisor == 0:
        raise OverflowError
    return abs(dividend) // abs(divisor) * (-1 if (dividend < 0) != (divisor < 0) else 1)


_FUNCTIONS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": _divide,
    "min": min,
    "max": max,
}
_OPERATORS = {"+": operator.add, "-": operator.sub}


class Constant(NamedTuple):
    value: int
    format: NumberFormat | None = None


class VariableUse(NamedTuple):
    name: str
    offset: int
    format: NumberFormat | None = None


class BinaryExpression(NamedTuple):
    apply: Callable[[int, int], int]
    left: "Expression"
    right: "Expression"
    text: str
    offset: int


Expression = Constant | VariableUse | BinaryExpression


class NumericBlock(NamedTuple):
    format: NumberFormat
    defines: str | None
    expression: Expression | None


def variables_in(expression: Expression) -> list[VariableUse]:
    if isinstance(expression, BinaryExpression):
        return variables_in(expression.left) + variables_in(expression.right)
    return [expression] if isinstance(expression, VariableUse) else []


def evaluate(expression: Expression, values: Values) -> int:
    """Raises KeyError for an undefined variable, and OverflowError for a division by zero."""
    if isinstance(expression, BinaryExpression):
        return expression.apply(evaluate(expression.left, values), evaluate(expression.right, values))
    if isinstance(expression, Constant):
        return expression.value
    value = values[expression.name]
    if not isinstance(value, int):
        raise KeyError(expression.name)
    return value


def _implicit_format(expression: Expression) -> NumberFormat | None:
    if not isinstance(expression, BinaryExpression):
        return expression.format
    left, right = _implicit_format(expression.left), _implicit_format(expression.right)
    if left and right and left != right:
        first, second = _spelling(expression.left), _spelling(expression.right)
        message = f"implicit format conflict between '{first}' ({left}) and '{second}' ({right})"
        raise PatternError(f"{message}, need an explicit format specifier", expression.offset)
    return left or right


def _spelling(expression: Expression) -> str:
    if isinstance(expression, BinaryExpression):
        return expression.text
    return expression.name if isinstance(expression, VariableUse) else "@LINE"  # the one constant with a format


class NumericParser:
    """Reads `text[start:end]`, and declares the variables that it names. `line` is the value of @LINE."""

    def __init__(self, text: str, start: int, end: int, declarations: Declarations, line: int | None) -> None:
        self.text, self.at, self.end = text, start, end
        self.declarations, self.line = declarations, line
        self.operations = 0

    def block(self) -> NumericBlock:
        explicit, precision = self._format()
        name_start, colon = self.at, self.text.find(":", self.at, self.end)
        if colon >= 0:
            self.at = colon + 1
        expression = self._constraint()
        format = explicit or (_implicit_format(expression) if expression else None) or NumberFormat("u", precision)
        return NumericBlock(format, self._define(name_start, colon, format) if colon >= 0 else None, expression)

    def legacy_line(self) -> NumericBlock:
        """`[[@LINE]]`, `[[@LINE+N]]` or `[[@LINE-N]]`."""
        start, name = self.at, require_name(self.text, self.at, self.end)
        self.at += len(name)
        if self._peek() == "(":
            raise PatternError("unexpected function call", start)
        expression = self._variable(name, start)
        if self._peek():
            expression = self._operation(expression, start, lambda: self._literal(_DECIMAL))
        if self._peek():
            rest = self.text[self.at : self.end]
            raise PatternError(f"unexpected characters at end of expression '{rest}'", self.at)
        return NumericBlock(NumberFormat(), None, expression)

    def _format(self) -> tuple[NumberFormat | None, int]:
        before, comma, _ = self.text[self.at : self.end].partition(",")
        if not comma or "(" in before:
            return None, 0
        stop, after = self.at + len(before.rstrip(" \t")), self.at + len(before) + 1
        self._peek()
        found = _FORMAT.match(self.text, self.at, stop)
        if not found:
            raise PatternError("invalid matching format specification in expression", self.at)
        alternate, dotted, conversion = found.groups()
        if dotted and not (dotted[1:] and int(dotted[1:]) <= MOST_PRECISION):
            raise PatternError("invalid precision in format specifier", found.start(2) + 1)
        if conversion not in "udxX":
            raise PatternError("invalid format specifier in expression", found.start(3))
        if alternate and conversion not in ("x", "X"):
            raise PatternError("alternate form only supported for hex values", found.start(1))
        if rest := self.text[found.end() : stop].lstrip(" \t"):
            raise PatternError("invalid matching format specification in expression", stop - len(rest))
        self.at, precision = after, int(dotted[1:]) if dotted else 0
        return (NumberFormat(conversion, precision, bool(alternate)) if conversion else None), precision

    def _constraint(self) -> Expression | None:
        constrained = self._accept("==")
        if self._peek():
            return self._sum("", "operand" if constrained else "matching constraint or operand")
        if constrained:
            raise PatternError("empty numeric expression should not have a constraint", self.at)
        return None

    def _sum(self, terminators: str, expected: str = "operand") -> Expression:
        start = self.at
        expression = self._operand(expected)
        while self._peek() not in terminators:
            expression = self._operation(expression, start, self._operand)
        return expression

    def _operation(self, left: Expression, start: int, operand: Callable[[], Expression]) -> Expression:
        symbol = self._peek()
        if symbol not in _OPERATORS:
            raise PatternError(f"unsupported operation '{symbol}'", self.at)
        self.at += 1
        self._require_operand()
        return BinaryExpression(_OPERATORS[symbol], left, operand(), self.text[start : self.at], start)

    def _operand(self, expected: str = "operand") -> Expression:
        self.operations += 1
        if self.operations > MOST_OPERATIONS:
            raise PatternError(f"expression has more than {MOST_OPERATIONS} operands", self.at)
        if self._accept("("):
            self._require_operand()
            inner = self._sum(")")
            self._close("nested")
            return inner
        start, name = self.at, name_at(self.text, self.at, self.end)
        if name is None:
            return self._literal(_INTEGER, expected)
        self.at += len(name)
        return self._call(name, start) if self._accept("(") else self._variable(name, start)

    def _literal(self, syntax: re.Pattern[str], expected: str = "operand") -> Expression:
        found = syntax.match(self.text, self.at, self.end)
        if not found:
            raise PatternError(f"invalid {expected} format", self.at)
        self.at, group = found.end(), found.lastindex or 0
        return Constant(int(f"{found[1]}0{found[group]}", _RADIXES[group]))

    def _call(self, name: str, start: int) -> Expression:
        if name not in _FUNCTIONS:
            raise PatternError(f"call to undefined function '{name}'", start)
        arguments = []
        while self._peek() not in ")":
            if self._peek() == ",":
                raise PatternError("missing argument", self.at)
            arguments.append(self._sum(",)"))
            if self._accept(",") and self._peek() == ")":
                raise PatternError("missing argument", self.at)
        self._close("call")
        if len(arguments) != 2:
            raise PatternError(f"function '{name}' takes 2 arguments but {len(arguments)} given", start)
        return BinaryExpression(_FUNCTIONS[name], arguments[0], arguments[1], self.text[start : self.at], start)

    def _variable(self, name: str, start: int) -> Expression:
        if name.startswith("@") and name != "@LINE":
            raise PatternError(f"invalid pseudo numeric variable '{name}'", start)
        if name == "@LINE" and self.line:
            return Constant(self.line, NumberFormat())
        number = self.declarations.numbers.setdefault(name, NumericVariable(NumberFormat()))
        if self.line and number.line == self.line:
            raise PatternError(f"numeric variable '{name}' defined earlier in the same CHECK directive", start)
        return VariableUse(name, start, number.format)

    def _define(self, start: int, colon: int, format: NumberFormat) -> str:
        self.at, self.end = start, colon
        self._peek()
        name = require_name(self.text, self.at, colon)
        if name.startswith("@"):
            raise PatternError("definition of pseudo numeric variable unsupported", self.at)
        if name in self.declarations.strings:
            raise PatternError(f"string variable with name '{name}' already exists", self.at)
        self.at += len(name)
        if self._peek():
            raise PatternError("unexpected characters after numeric variable name", self.at)
        if self.declarations.numbers.setdefault(name, NumericVariable(format, self.line)).format != format:
            raise PatternError("format different from previous variable definition", self.at)
        return name

    def _require_operand(self) -> None:
        if not self._peek():
            raise PatternError("missing operand in expression", self.at)

    def _close(self, kind: str) -> None:
        if not self._accept(")"):
            raise PatternError(f"missing ')' at end of {kind} expression", self.at)

    def _peek(self) -> str:
        """The next character after blanks, which are skipped. Empty at the end."""
        while self.at < self.end and self.text[self.at] in " \t":
            self.at += 1
        return self.text[self.at] if self.at < self.end else ""

    def _accept(self, token: str) -> bool:
        found = bool(self._peek()) and self.text.startswith(token, self.at, self.end)
        self.at += found * len(token)
        return found
