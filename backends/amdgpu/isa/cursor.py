"""A position in one instruction's text, and the words and numbers that can be read there."""

import re
from collections.abc import Sequence
from typing import Protocol

from wavecheck.backends.integers import signed
from wavecheck.backends.mc.expressions import error_at
from wavecheck.backends.mc.lexer import Cursor

_WORD = re.compile(r"[A-Za-z_.$][\w.$]*", re.ASCII)
_INTEGER = r"-?(?:0[xX][0-9a-fA-F]{1,16}|[1-9][0-9]{0,17}|0)(?![\w.])"
_PRIMARY_INTEGER = re.compile(_INTEGER)
_LONE_INTEGER = re.compile(_INTEGER + r"(?!\s*[-+*/%|^&!<>=])")
_SYMBOL = re.compile(r"[A-Za-z_.$][\w.$@]*(?:[-+]\d+)?", re.ASCII)


class ExpressionReader(Protocol):
    def __call__(self, text: str, position: int, primary: bool = False, /) -> tuple[object, int]:
        """The expression's value (an int if it is known by now) and where it ends. A primary has no binary operator."""


def read_symbol(text: str, position: int, primary: bool = False, /) -> tuple[object, int]:
    """The reader for callers that have no symbols: a name stands for itself."""
    if found := _SYMBOL.match(text, position):
        return found[0], found.end()
    raise error_at(position, "unknown token in expression")


class OperandCursor(Cursor):
    __slots__ = ("_read_expression",)

    def __init__(self, text: str, position: int, read_expression: ExpressionReader) -> None:
        super().__init__(text, position)
        self._read_expression = read_expression

    def peek(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.text, self.position)

    def next_word(self) -> str:
        """The identifier at the cursor, if any. It stays unread."""
        found = self.peek(_WORD)
        return found[0] if found else ""

    def accept_word(self, word: str) -> bool:
        return self.next_word() == word and self.accept(word)

    def accept_call(self, name: str) -> bool:
        """Reads `name(`."""
        start = self.position
        if self.accept_word(name) and self.accept("("):
            return True
        self.position = start
        return False

    def choice(self, names: Sequence[str], what: str) -> int:
        """Reads one of the names, and gives its index."""
        word = self.next_word()
        if not word or word not in names:
            raise self.error(f"invalid {what}")
        self.accept(word)
        return names.index(word)

    def expression(self, primary: bool = False) -> object:
        if found := self.match(_PRIMARY_INTEGER if primary else _LONE_INTEGER):
            return signed(int(found[0], 0), 64)
        value, end = self._read_expression(self.text, self.position, primary)
        self.move_to(end)
        return value

    def integer(self) -> int:
        start, value = self.position, self.expression()
        if not isinstance(value, int):
            raise error_at(start, "expected absolute expression")
        return value

    def bounded(self, lowest: int, highest: int, what: str) -> int:
        start, value = self.position, self.integer()
        if not lowest <= value <= highest:
            raise error_at(start, f"invalid {what}: expected a value from {lowest} to {highest}")
        return value

    def packed_list(self, counts: range, bits: int, what: str) -> int:
        """Reads `[a,b,...]` into one number, with the first element lowest."""
        self.expect("[")
        values = [self.bounded(0, (1 << bits) - 1, what)]
        while len(values) + 1 in range(counts.stop) and self.accept(","):
            values.append(self.bounded(0, (1 << bits) - 1, what))
        self.expect("]" if len(values) in counts else ",")
        return sum(value << bits * index for index, value in enumerate(values))


def format_list(packed: int, count: int, bits: int) -> str:
    return "[" + ",".join(str(packed >> bits * index & (1 << bits) - 1) for index in range(count)) + "]"
