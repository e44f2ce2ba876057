"""Parses SP3 text. Statements take one line each, and `end` closes a block."""

from collections.abc import Callable
from typing import TypeVar

from wavecheck.backends.amdgpu.sp3 import tree
from wavecheck.backends.amdgpu.sp3.tokens import LineTokens, Token, read_lines
from wavecheck.backends.amdgpu.sp3.tree import Expression, Statement
from wavecheck.backends.errors import InputError
from wavecheck.backends.mc.limits import LimitError

MAX_DEPTH = 32  # of blocks, of expressions, and of calls

_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")  # C's, loosest first
_PRECEDENCE = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs.split()}
_ASSIGNMENTS = frozenset(
    ("=", "++", "--", *(f"{sign}=" for sign in ["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"]))
)
_SETTINGS = ("asic", "type", "wave_size")
_CLOSERS = ("end", "else", "elsif")

Item = TypeVar("Item")


def parse(text: str, path: str) -> tree.Script:
    return _Parser(text, path).program()


def _separated(line: LineTokens, read: Callable[[], Item], closer: str) -> list[Item]:
    items: list[Item] = []
    while not line.accept(closer):
        if items and not line.accept(","):
            raise line.error(f"expected ',' or '{closer}'")
        items.append(read())
    return items


def _expression(line: LineTokens, depth: int = 0, loosest: int = 0) -> Expression:
    left = _operand(line, depth)
    while line.peek().kind == "sign" and (level := _PRECEDENCE.get(line.peek().text, -1)) >= loosest:
        left = Expression("binary", line.take(), (left, _expression(line, depth, level + 1)))
    return left


def _operand(line: LineTokens, depth: int) -> Expression:
    token = line.take()
    if depth == MAX_DEPTH:
        raise LimitError(f"expression is nested more than {MAX_DEPTH} deep", token.place)

    def inner() -> Expression:
        return _expression(line, depth + 1)

    if token.kind in ("integer", "real", "string"):
        return Expression("string" if token.kind == "string" else "number", token)
    if token.kind == "name" and line.accept("("):
        return Expression("call", token, tuple(_separated(line, inner, ")")))
    if token.kind == "name" and line.accept("["):
        bounds: tuple[Expression, ...] = (inner(),)
        bounds += (inner(),) if line.accept(":") else ()
        line.expect("]")
        return Expression("index", token, bounds)
    if token.kind == "name":
        return Expression("name", token)
    if token.text in ("-", "+", "!", "~"):
        return Expression("unary", token, (_operand(line, depth + 1),))
    if token.text == "[":
        return Expression("list", token, tuple(_separated(line, inner, "]")))
    if token.text not in ("(", "|"):
        raise InputError("expected an expression", token.place)
    enclosed = inner() if token.text == "(" else Expression("bars", token, (_operand(line, depth + 1),))
    line.expect(")" if token.text == "(" else "|")
    return enclosed


def _assignment(line: LineTokens) -> tree.Assignment:
    if line.peek().text in ("++", "--"):
        sign, name = line.take(), line.name()
    elif line.accept("var"):
        name = line.name()
        zero = Expression("number", Token("integer", "0", name.place))
        return tree.Assignment(name, _expression(line) if line.accept("=") else zero, declares=True)
    else:
        name, sign = line.name(), line.take()
    if sign.text not in _ASSIGNMENTS:
        raise InputError("expected '='", sign.place)
    is_step = sign.text in ("++", "--")
    value = Expression("number", Token("integer", "1", sign.place)) if is_step else _expression(line)
    if sign.text != "=":
        value = Expression("binary", sign._replace(text=sign.text[:-1]), (Expression("name", name), value))
    return tree.Assignment(name, value, declares=False)


def _instruction(line: LineTokens) -> tree.Instruction:
    mnemonic, operands, modifiers = line.name(), [], []

    def is_done() -> bool:
        return line.at_end or line.peek().text in ("::", ";")

    while not is_done() and line.peek(1).text != ":":
        operands.append(_expression(line))
        if not line.accept(",") and line.peek(1).text != "(":  # counters may stand side by side
            break
    while not is_done():
        modifiers.append((line.name(), _expression(line) if line.accept(":") else None))
        line.accept(",")
    has_dual = line.accept("::")
    return tree.Instruction(mnemonic, operands, modifiers, _instruction(line) if has_dual else None)


class _Parser:
    def __init__(self, text: str, path: str) -> None:
        self._lines = read_lines(text, path)
        self._program = tree.Script()
        self._settings: dict[str, Token] | None = None  # of the shader that is open

    def program(self) -> tree.Script:
        for line in self._lines:
            if line.peek().text == "shader":
                self._shader(line)
            elif line.peek().text == "function":
                self._function(line)
            else:
                self._program.statements += self._statements(line, 0)
        return self._program

    def _shader(self, line: LineTokens) -> None:
        keyword, name = line.take(), line.name()
        if name.text in self._program.shaders:
            raise InputError(f"shader '{name.text}' is already defined", name.place)
        settings: dict[str, Token] = {}
        self._settings = settings
        self._program.shaders[name.text] = tree.Shader(name, settings, self._body(keyword, line, 0))
        self._settings = None

    def _function(self, line: LineTokens) -> None:
        keyword, name = line.take(), line.name()
        if name.text in self._program.functions:
            raise InputError(f"function '{name.text}' is already defined", name.place)
        parameters = _separated(line, lambda: line.name().text, ")") if line.accept("(") else []
        self._program.functions[name.text] = tree.Function(parameters, self._body(keyword, line, 0))

    def _block(self, keyword: Token, opening: LineTokens, depth: int) -> tuple[list[Statement], LineTokens]:
        """The statements after an opening line, and the line that closes them."""
        opening.finish()
        if depth == MAX_DEPTH:
            raise LimitError(f"blocks are nested more than {MAX_DEPTH} deep", keyword.place)
        body: list[Statement] = []
        for line in self._lines:
            if line.peek().text in _CLOSERS:
                return body, line
            body += self._statements(line, depth + 1)
        raise InputError(f"'{keyword.text}' has no 'end'", keyword.place)

    def _body(self, keyword: Token, opening: LineTokens, depth: int) -> list[Statement]:
        body, closing = self._block(keyword, opening, depth)
        closing.expect("end")
        closing.finish()
        return body

    def _statements(self, line: LineTokens, depth: int) -> list[Statement]:
        statements: list[Statement] = []
        while line.peek(1).text == ":":
            statements.append(tree.Label(line.name()))
            line.take()
        if line.peek().text in _SETTINGS and line.peek(1).text == "(":
            self._setting(line, depth)
        elif not line.at_end:
            statements.append(self._statement(line, depth))
        line.finish()
        return statements

    def _setting(self, line: LineTokens, depth: int) -> None:
        name = line.take()
        if self._settings is None or depth != 1 or name.text in self._settings:
            raise InputError(f"{name.text} may be given once, directly in a shader", name.place)
        line.expect("(")
        self._settings[name.text] = line.take()
        line.expect(")")

    def _statement(self, line: LineTokens, depth: int) -> Statement:
        first, second = line.peek(), line.peek(1)
        match first.text:
            case "end" | "else" | "elsif" | "shader" | "function":
                raise line.error(f"unexpected '{first.text}'")
            case "if":
                return self._condition(line, depth)
            case "while":
                line.take()
                return tree.Loop(None, _expression(line), None, self._body(first, line, depth))
            case "for":
                return self._for(line, depth)
            case "return":
                return tree.Return(line.take(), None if line.at_end else _expression(line))
        if first.text in ("var", "++", "--") or second.text in _ASSIGNMENTS:
            return _assignment(line)
        is_adjacent = second.place.column == first.place.column + len(first.text)
        return tree.Invocation(_operand(line, 0)) if second.text == "(" and is_adjacent else _instruction(line)

    def _condition(self, line: LineTokens, depth: int) -> tree.Condition:
        keyword, arms = line.take(), list[tuple[Expression | None, list[Statement]]]()
        while True:
            test = _expression(line)
            body, line = self._block(keyword, line, depth)
            arms.append((test, body))
            if not line.accept("elsif"):
                break
        if line.accept("else"):
            arms.append((None, self._body(keyword, line, depth)))
        else:
            line.expect("end")
            line.finish()
        return tree.Condition(arms)

    def _for(self, line: LineTokens, depth: int) -> tree.Loop:
        keyword, start = line.take(), _assignment(line)
        line.expect(";")
        test = _expression(line)
        line.expect(";")
        return tree.Loop(start, test, _assignment(line), self._body(keyword, line, depth))
