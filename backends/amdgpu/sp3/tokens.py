"""Splits SP3 text into lines of tokens."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from wavecheck.backends.errors import InputError, Place

_COMMENT = re.compile(r"//.*|/\*(?s:.*?)(?:\*/|(?P<unclosed>\Z))")
_TOKEN = re.compile(
    r"(?P<real>[0-9]+\.[0-9]*(?:[eE][-+]?[0-9]+)?)|(?P<integer>[0-9]\w*)|(?P<name>[A-Za-z_]\w*(?:\.\w+)?)"
    r"""|(?P<string>"[^"]*")|(?P<sign>\+\+|--|<<=?|>>=?|&&|\|\||::|[-+*/%&|^<>=!]=|[-+*/%&|^<>=!~()\[\],:;])|\S""",
    re.ASCII,
)
_LINE_MARKER = re.compile(r"\s*#\s*(?:line\s+)?[0-9]")


class Token(NamedTuple):
    kind: str  # "real", "integer", "name", "string", "sign" or "end"
    text: str
    place: Place


class LineTokens:
    """The tokens of one line, and how far they have been read."""

    def __init__(self, tokens: list[Token]) -> None:
        self._tokens, self._index = tokens, 0

    def peek(self, ahead: int = 0) -> Token:
        return self._tokens[min(self._index + ahead, len(self._tokens) - 1)]

    def take(self) -> Token:
        token = self.peek()
        self._index += 1
        return token

    @property
    def at_end(self) -> bool:
        return self.peek().kind == "end"

    def error(self, message: str) -> InputError:
        return InputError(message, self.peek().place)

    def accept(self, text: str) -> bool:
        found = self.peek().text == text
        self._index += found
        return found

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.error(f"expected '{text}'")

    def name(self) -> Token:
        if self.peek().kind != "name":
            raise self.error("expected a name")
        return self.take()

    def finish(self) -> None:
        self.accept(";")
        if not self.at_end:
            raise self.error("expected the end of the line")


def without_comments(text: str) -> str:
    """Lines and columns stay where they were."""
    return _COMMENT.sub(lambda comment: re.sub(".", " ", comment[0]), text)


def read_lines(text: str, path: str) -> Iterator[LineTokens]:
    """Those that are not blank."""
    for comment in _COMMENT.finditer(text):
        if comment["unclosed"] is not None:
            raise InputError("unterminated comment", Place(path, text.count("\n", 0, comment.start()) + 1))
    for number, (line, code) in enumerate(zip(text.split("\n"), without_comments(text).split("\n"), strict=True), 1):
        if _LINE_MARKER.match(code):
            continue
        tokens = []
        for found in _TOKEN.finditer(code):
            place = Place(path, number, found.start() + 1, line)
            if found[0] == "#":
                raise InputError("SP3 has no '#' directives: run the C preprocessor first", place)
            if not found.lastgroup:
                raise InputError(f"unexpected character {found[0]!r}", place)
            tokens.append(Token(found.lastgroup, found[0], place))
        if tokens:
            yield LineTokens([*tokens, Token("end", "", Place(path, number, len(code.rstrip()) + 1, line))])
