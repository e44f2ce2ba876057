"""Reads expressions and the other operands of directives."""

import re
import struct
from collections.abc import Iterator
from typing import Protocol

from wavecheck.backends.integers import signed
from wavecheck.backends.mc.expressions import (
    BINARY_OPERATORS,
    UNARY_OPERATORS,
    Binary,
    Expression,
    Name,
    Specified,
    SymbolReference,
    TargetCall,
    Unary,
    absolute_value,
    error_at,
)
from wavecheck.backends.mc.lexer import CHARACTER, IDENTIFIER, STRING, Cursor, Syntax, unescape, unquote_name
from wavecheck.backends.mc.limits import MAX_EXPRESSION_DEPTH
from wavecheck.backends.mc.symbols import SymbolTable

_PRIMARY = re.compile(
    r"(?P<real>(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.])|[0-9]+[eE][-+]?[0-9]+)"
    r"|(?P<label>[0-9]{1,18}[bf](?!\w))|(?P<integer>[0-9]\w*)"
    rf"|(?P<name>{IDENTIFIER}|{STRING})|(?P<character>{CHARACTER})"
    r"|(?P<sign>[-+~!])|(?P<bracket>\()|%(?P<specifier>\w+)\s*\("
)
_INTEGER = re.compile(r"(?:0x([0-9a-f]+)|0b([01]+)|(0[0-7]*)|([1-9][0-9]{0,40}))u?l{0,2}", re.IGNORECASE)
_ONLY_A_NUMBER = re.compile(r"0|[1-9][0-9]{0,17}")
_OPERATOR = re.compile(r"\|\||&&|[=!<>]=|<>|<<|>>|[-+*/%|^&!<>]")
_SUFFIX = re.compile(r"@([\w@]+)")


class ExpressionContext(Protocol):
    symbols: SymbolTable
    syntax: Syntax
    expression_start: int

    def here(self) -> Name:
        """A label at the current address."""


def parse_integer(token: str, offset: int) -> int:
    found = _INTEGER.fullmatch(token)
    if not found or not found.lastindex:
        raise error_at(offset, "invalid number")
    return int(found[found.lastindex], (16, 2, 8, 10)[found.lastindex - 1])


class Operands(Cursor):
    """A cursor that also reads expressions and symbols."""

    __slots__ = ("_depth", "_scope")

    def __init__(self, scope: ExpressionContext, text: str, position: int = 0) -> None:
        self.text, self._scope, self._depth = text, scope, 0
        self.move_to(position)

    def symbol(self) -> Name:
        return self._scope.symbols[self.identifier()]

    def each(self) -> Iterator[None]:
        """Steps through a comma-separated list, which may be empty. The caller reads each item."""
        if not self.at_end:
            yield
            while not self.at_end:
                self.expect(",")
                yield

    def absolute(self) -> int:
        start = self.position
        value = absolute_value(self.expression())
        if value is None:
            raise error_at(start, "expected absolute expression")
        return value

    def bounded(self, lowest: int, highest: int, what: str) -> int:
        start, value = self.position, self.absolute()
        if not lowest <= value <= highest:
            raise error_at(start, f"{what} must be in the range [{lowest}, {highest}]")
        return value

    def folded(self, primary: bool = False) -> Expression:
        """An expression, as a number if variables alone decide it. Layout never changes an instruction's size."""
        expression = self._primary() if primary else self.expression()
        value = absolute_value(expression, use_layout=False)
        return expression if value is None else value

    def expression(self) -> Expression:
        self._scope.expression_start = self.position
        if _ONLY_A_NUMBER.fullmatch(self.text, self.position):  # as most are, in a compiler's output
            return int(self.rest())
        return self._binary(1)

    def _binary(self, lowest_precedence: int) -> Expression:
        left = self._primary()
        while found := _OPERATOR.match(self.text, self.position):
            precedence, compute = BINARY_OPERATORS[found[0]]
            if precedence < lowest_precedence:
                break
            self.move_to(found.end())
            right = self._binary(precedence + 1)
            if isinstance(left, int) and isinstance(right, int):
                if not right and found[0] in "/%":
                    raise error_at(found.start(), "division by zero")
                left = signed(compute(left, right), 64)
            else:
                left = Binary(found[0], left, right)
        return left

    def _primary(self) -> Expression:
        start = self.position
        found = self.match(_PRIMARY)
        if not found:
            raise self.error("unknown token in expression")
        match found.lastgroup:
            case "name":
                return self._named(found[0])
            case "integer":
                number = parse_integer(found[0], start)
                if number >> 64:
                    raise error_at(start, "literal value out of range")
                return signed(number, 64)
            case "real":
                return int.from_bytes(struct.pack("<d", float(found[0])), "little")
            case "character":
                return unescape(found[0][1:-1], start)[0]
            case "label":
                return self._numeric_label(found[0], start)
            case "sign":
                operand = self._nested(primary=True)
                if isinstance(operand, int):
                    return signed(UNARY_OPERATORS[found[0]](operand), 64)
                return Unary(found[0], operand)
        specifier = found["specifier"]
        if specifier and specifier not in self._scope.syntax.prefix_specifiers:
            raise error_at(start + 1, "invalid relocation specifier")
        inner = self._nested()
        self.expect(")")
        return Specified(specifier, inner) if specifier else inner

    def _nested(self, primary: bool = False) -> Expression:
        if self._depth == MAX_EXPRESSION_DEPTH:
            raise self.error(f"expression is nested more than {MAX_EXPRESSION_DEPTH} deep")
        self._depth += 1
        inner = self._primary() if primary else self._binary(1)
        self._depth -= 1
        return inner

    def _named(self, token: str) -> Expression:
        if token == ".":
            return SymbolReference(self._scope.here())
        if token in self._scope.syntax.functions and self.accept("("):
            return self._call(token)
        name = self._scope.symbols[unquote_name(token)]
        if suffix := self.match(_SUFFIX):
            if suffix[1].lower() not in self._scope.syntax.suffix_specifiers:
                raise error_at(suffix.start(1), f"invalid variant '{suffix[1]}'")
            return SymbolReference(name, suffix[1].lower())
        return name.value if isinstance(name.value, int) else SymbolReference(name)

    def _call(self, function: str) -> Expression:
        compute, arity = self._scope.syntax.functions[function]
        arguments = [self._nested()]
        while self.accept(","):
            arguments.append(self._nested())
        if arity not in (None, len(arguments)):
            raise self.error(f"{function} takes {arity} arguments")
        self.expect(")")
        if all(isinstance(argument, int) for argument in arguments):
            return signed(compute(*arguments), 64)
        return TargetCall(function, tuple(arguments), compute)

    def _numeric_label(self, token: str, start: int) -> Expression:
        symbols, number = self._scope.symbols, int(token[:-1])
        name = symbols.label_after(number) if token[-1] == "f" else symbols.label_before(number)
        if name is None:
            raise error_at(start, "directional label undefined")
        return SymbolReference(name)
