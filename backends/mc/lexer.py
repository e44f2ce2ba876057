"""Splits assembly text into statements, and reads the tokens of one statement."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from wavecheck.backends.errors import InputError, Place
from wavecheck.backends.files import encode_text
from wavecheck.backends.mc.expressions import error_at

IDENTIFIER = r"[A-Za-z_.$][A-Za-z0-9_.$?]*"
STRING = r'"(?:[^"\\\n]|\\.)*+"'
OPEN_STRING = STRING + "?"  # for skipping: trying again at each later quote would take quadratic time
CHARACTER = r"'(?:[^\\\n]|\\.)'"

_SPACE = re.compile(r"\s*")
_NAME = re.compile(f"{IDENTIFIER}|{STRING}")
_LOOSE_NAME = re.compile(r"[^,]+")
_STRING = re.compile(STRING)
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|[xX]([0-9a-fA-F]+)|(.))", re.DOTALL)
_NAMED_ESCAPES = dict(zip(b"bfnrt\"\\'", b"\b\f\n\r\t\"\\'", strict=True))
_PRINTED_ESCAPES = {
    **{code: f"\\{code:03o}" for code in range(256) if not 32 <= code < 127},
    **{code: "\\" + chr(letter) for letter, code in _NAMED_ESCAPES.items() if chr(code) != "'"},
}


class TargetFunction(NamedTuple):
    """A function that a target adds to expressions."""

    compute: Callable[..., int]
    arity: int | None = None  # None takes any number of arguments


class Lines(NamedTuple):
    """Statements with their comments still on, and the line on which each starts."""

    texts: Sequence[str]
    numbers: Sequence[int]


@dataclass(frozen=True)
class Syntax:
    """Where the targets' assembly languages differ."""

    comment: str
    separator: str = ""  # between statements on one line
    verbatim: str = "(?!)"  # a pattern for blocks that hold some other language
    suffix_specifiers: frozenset[str] = frozenset()  # as in `name@rel32@lo`
    prefix_specifiers: frozenset[str] = frozenset()  # as in `%hi(name)`
    functions: Mapping[str, TargetFunction] = field(default_factory=dict)
    align_takes_bytes: bool = True  # or `.align` takes a power of two
    common_takes_bytes: bool = True  # likewise the alignment of `.comm`
    data_directives: tuple[str, str, str, str] = (".byte", ".short", ".long", ".quad")  # as printed

    @cached_property
    def _code(self) -> re.Pattern[str]:
        return re.compile(rf"""(?:[^"'/{self.comment}]+|{OPEN_STRING}|{CHARACTER}|'|/(?!/))*+""")

    @cached_property
    def _breaks(self) -> re.Pattern[str]:
        skipped = rf"{self.verbatim}|{OPEN_STRING}|{CHARACTER}|(?:{self.comment}|//|^[ \t]*#).*"
        separator = self.separator or "(?!)"
        return re.compile(rf"{skipped}|(?P<block>/\*(?s:.*?)(?:\*/|\Z))|(?P<separator>{separator})", re.MULTILINE)

    def without_comment(self, line: str) -> str:
        code = self._code.match(line)
        assert code
        return code[0]

    def split(self, text: str, path: str) -> Lines:
        """Break text at line ends and separators, and blank out block comments. Columns stay where they were."""
        text = text.replace("\r", "\n").removesuffix("\n")
        if "/*" not in text and not (self.separator and self.separator in text):
            texts = text.split("\n")
            return Lines(texts, range(1, len(texts) + 1))
        return self._split_slowly(text, path)

    def _split_slowly(self, text: str, path: str) -> Lines:
        statements, numbers = [[""]], [1]  # each statement in pieces
        number, position, blank = 1, 0, True

        def add(piece: str) -> None:
            nonlocal number, blank
            first, *others = piece.split("\n")
            statements[-1].append(first)
            statements.extend([other] for other in others)
            numbers.extend(range(number + 1, number + 1 + len(others)))
            number += len(others)
            blank = (blank or bool(others)) and not statements[-1][-1].strip()

        for found in self._breaks.finditer(text):
            if found.lastgroup not in ("block", "separator"):
                continue
            add(text[position : found.start()])
            position = found.end()
            if found.lastgroup == "separator":
                statements.append([" " * min(sum(map(len, statements[-1])) + 1, _MAX_KEPT_COLUMN)])
                numbers.append(number)
                blank = True
                continue
            if not found[0][2:].endswith("*/"):
                before = "".join(statements[-1])
                raise InputError("unterminated comment", Place(path, number, len(before) + 1, before + "/*"))
            number += found[0].count("\n")
            if blank and "\n" in found[0]:
                statements[-1], numbers[-1] = [], number
            statements[-1].append(" " * len(found[0].rpartition("\n")[2]))
        add(text[position:])
        return Lines(["".join(pieces) for pieces in statements], numbers)


_MAX_KEPT_COLUMN = 200  # keeps a very long line of separated statements linear


class Cursor:
    """A position in one statement. It always rests on a token or at the end."""

    __slots__ = ("position", "text")

    def __init__(self, text: str, position: int = 0) -> None:
        self.text = text
        self.move_to(position)

    def move_to(self, position: int) -> None:
        if self.text[position : position + 1].isspace():
            space = _SPACE.match(self.text, position)
            assert space
            position = space.end()
        self.position = position

    @property
    def at_end(self) -> bool:
        return self.position >= len(self.text)

    def error(self, message: str) -> InputError:
        return error_at(self.position, message)

    def sees(self, token: str | tuple[str, ...]) -> bool:
        return self.text.startswith(token, self.position)

    def accept(self, token: str) -> bool:
        if not self.text.startswith(token, self.position):
            return False
        self.move_to(self.position + len(token))
        return True

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.error("expected comma" if token == "," else f"expected '{token}'")

    def expect_end(self) -> None:
        if not self.at_end:
            raise self.error("expected newline")

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self.text, self.position)
        if found:
            self.move_to(found.end())
        return found

    def rest(self) -> str:
        text, self.position = self.text[self.position :], len(self.text)
        return text

    def identifier(self) -> str:
        """A plain or quoted name."""
        found = self.match(_NAME)
        if not found:
            raise self.error("expected identifier")
        return unquote_name(found[0])

    def loose_name(self) -> str:
        """A name up to a comma or the end. In some directives, llc leaves out the quotes that a name needs."""
        found = None if self.sees('"') else self.match(_LOOSE_NAME)
        return found[0].rstrip() if found else self.identifier()

    def string(self) -> bytes:
        start = self.position
        found = self.match(_STRING)
        if not found:
            raise self.error("unterminated string constant" if self.sees('"') else "expected string")
        return unescape(found[0][1:-1], start)

    def text_string(self) -> str:
        return self.string().decode("utf-8", "surrogateescape")


def unquote_name(token: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", token[1:-1]) if token[0] == '"' else token


def unescape(body: str, offset: int) -> bytes:
    def replace(escape: re.Match[bytes]) -> bytes:
        octal, hexadecimal, letter = escape.groups()
        if hexadecimal:
            return bytes([int(hexadecimal[-2:], 16)])
        code = int(octal, 8) if octal else _NAMED_ESCAPES.get(letter[0], 256)
        if code > 255:
            raise error_at(offset, "invalid escape sequence")
        return bytes([code])

    return _ESCAPE.sub(replace, encode_text(body))


def quote(data: bytes) -> str:
    return '"' + data.decode("latin-1").translate(_PRINTED_ESCAPES) + '"'
